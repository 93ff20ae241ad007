"""12-parameter registration of a run's reference volume to a model's template."""

import numpy as np

from rtdecode.preprocess.geometry import rigid, translation
from rtdecode.preprocess.image import Image
from rtdecode.preprocess.matching import Matcher, Outline, best_of
from streams.errors import InputError

BIAS_FWHM_MM = 40.0
BRIGHTEST = 1.4
SEARCH_FWHM_MM = 14.0
START_PITCHES = (0, -20, 20)
# Smoothing in mm, points, and the step in mm at which to stop.
LEVELS = ((10.0, 6000, 0.05), (6.0, 16_000, 0.01))
MAX_STEPS = 40
LEAST_CORRELATION = 0.7
MAX_ZOOM = 1.35
MAX_TURN = 50.0


def _flattened(image: Image, outline: Outline) -> Image:
    """Divided by the local brightness of brain, which differs with the coil and the day."""
    level = outline.voxels[outline.mask].mean()
    signal, cover = (
        Image(voxels, outline.affine).smoothed(BIAS_FWHM_MM).voxels
        for voxels in (outline.voxels * outline.mask, outline.mask)
    )
    local = (signal + 0.01 * level) / (cover + 0.01)
    nearest = (
        np.arange(length) // step
        for length, step in zip(image.voxels.shape, outline.steps, strict=True)
    )
    return Image(np.clip(image.voxels / local[np.ix_(*nearest)], 0, BRIGHTEST), image.affine)


def _starts(fixed: Outline, moving: Outline) -> list[np.ndarray]:
    """The headers as they are; then centres matched, and crowns for unequal coverage."""
    by_centre = moving.centre - fixed.centre
    by_crown = [*by_centre[:2], moving.brain[2].max() - fixed.brain[2].max()]
    return [np.eye(4)] + [
        translation(shift) @ rigid([0, 0, 0, pitch, 0, 0], fixed.centre)
        for shift in (by_centre, by_crown)
        for pitch in START_PITCHES
    ]


def _turn(matrix: np.ndarray) -> float:
    """The angle, in degrees, of the rotation nearest to a matrix."""
    left, _, right = np.linalg.svd(matrix[:3, :3])
    return float(np.degrees(np.arccos(np.clip((np.trace(left @ right) - 1) / 2, -1, 1))))


def register(template: Image, volume: Image) -> np.ndarray:
    """The map from the template's mm to the volume's."""
    outline, volume_outline = Outline(template), Outline(volume)
    fixed, moving = _flattened(template, outline), _flattened(volume, volume_outline)
    search = Matcher(fixed.smoothed(SEARCH_FWHM_MM), outline.points(3000, 3), outline.centre)
    blurred = moving.smoothed(SEARCH_FWHM_MM)
    found = (search.match(blurred, start, 0.2, 25) for start in _starts(outline, volume_outline))
    match = best_of(found)
    for fwhm, count, tolerance in LEVELS:
        if match:
            points = outline.points(count, rim_voxels=2)
            matcher = Matcher(fixed.smoothed(fwhm), points, outline.centre, strain=True)
            match = matcher.match(moving.smoothed(fwhm), match.matrix, tolerance, MAX_STEPS)
    if match is None or match.correlation < LEAST_CORRELATION or _turn(match.matrix) > MAX_TURN:
        raise InputError(
            "The volume does not match the model's template. Check that this series shows the "
            "same part of a brain as the training runs, and that its orientation is right."
        )
    most, _, least = np.linalg.svd(match.matrix[:3, :3], compute_uv=False)
    if max(most, 1 / least, most / least) > MAX_ZOOM:
        raise InputError(
            f"The volume matches the model's template only if zoomed by {least:.2f} to "
            f"{most:.2f}. Check the voxel sizes and the orientation in its header."
        )
    return match.matrix
