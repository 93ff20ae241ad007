"""The whole-brain path: smooth once, find the head's pose, and read the regions at that pose.

Registration, reslicing and averaging are folded into one list of points per run, so no resliced
image is ever made.
"""

import numpy as np

from rtdecode.preprocess.geometry import motion_of, transform
from rtdecode.preprocess.image import Image
from rtdecode.preprocess.mask import LARGEST_VALUE, cleaned
from rtdecode.preprocess.matching import IDENTITY, Outline
from rtdecode.preprocess.reading import MAX_LOST_SHARE, MAX_MISSING_SHARE, Reading
from rtdecode.preprocess.realign import Realigner
from rtdecode.preprocess.space import Space

DVARS_POINTS = 6000
LEAST_COVER = 0.25  # The share of a region that must be in view for its mean to stand for it.
LEAST_BRIGHTNESS = 0.2  # Of the template's, below which a region is air or a signal void.


class RegionSampler:
    """Region means of one run. A region that is out of view keeps its last value."""

    def __init__(self, space: Space, alignment: np.ndarray, reference: Image) -> None:
        voxels, regions = space.members
        points = transform(alignment @ space.affine, voxels)
        values, inset = reference.sample(IDENTITY, points)
        seen = inset > -0.25
        sizes = np.bincount(regions[seen], minlength=space.n_regions)
        means = np.bincount(regions[seen], values[seen], space.n_regions) / np.maximum(sizes, 1)
        brightness = np.divide(means, space.levels, out=means * 0, where=space.levels > 0)
        self.missing = sizes < LEAST_COVER * np.bincount(regions)
        if not self.missing.all():
            self.missing |= brightness <= LEAST_BRIGHTNESS * np.median(brightness[~self.missing])
        kept = seen & ~self.missing[regions]
        self._points = np.ascontiguousarray(points[:, kept])
        self._measured = np.flatnonzero(~self.missing)
        self._sizes = sizes[self._measured]
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._last = space.levels

    def means(self, image: Image, pose: np.ndarray) -> np.ndarray | None:
        """None once most regions are out of view."""
        values, inset = image.sample(pose, self._points)
        means = np.add.reduceat(values, self._starts) / self._sizes
        # Beyond the edge the outermost slice is repeated, which serves for a voxel or so.
        in_view = np.add.reduceat(inset, self._starts) > -self._sizes
        if in_view.sum() < (1 - MAX_MISSING_SHARE) * len(self._last):
            return None
        self._last = self._last.copy()
        self._last[self._measured[in_view]] = means[in_view]
        return self._last.copy()


class WholeBrainReducer:
    """`earlier` is the reducer that this one replaces, so that motion keeps its starting point."""

    def __init__(
        self,
        space: Space | None,
        reference: Image,
        alignment: np.ndarray,
        smoothing_mm: float,
        earlier: "WholeBrainReducer | None",
    ) -> None:
        self._affine, self._smoothing = reference.affine, smoothing_mm
        outline, smooth = Outline(reference), reference.smoothed(smoothing_mm)
        self._realigner = Realigner(smooth, outline)
        self._sampler = RegionSampler(space, alignment, smooth) if space else None
        self.missing = self._sampler.missing if self._sampler else np.empty(0, dtype=bool)
        self._first: Realigner = self._realigner
        self._origin = IDENTITY
        if earlier and (origin := earlier._first.pose(smooth)) is not None:
            self._first, self._origin = earlier._first, origin
        points = outline.points(DVARS_POINTS)
        self._probes = np.ascontiguousarray(points[:, reference.sample(IDENTITY, points)[1] > 0.5])
        self._last = reference.voxels
        self._brain_voxels = int(outline.mask.sum() * np.prod(outline.steps))
        self._tissue = outline.voxels[outline.mask].mean() / 2

    def read(self, volume: np.ndarray) -> Reading | None:
        voxels = self._repaired(volume)
        if voxels is None:
            return None
        image = Image(voxels, self._affine)
        smooth = image.smoothed(self._smoothing)
        pose = self._realigner.pose(smooth)
        if pose is None:
            return None
        regions = self._sampler.means(smooth, pose) if self._sampler else np.empty(0)
        if regions is None:
            return None
        self._last = image.voxels
        motion = motion_of(pose @ self._origin, self._first.centre)
        return Reading(regions, image.sample(pose, self._probes)[0], motion)

    def _repaired(self, volume: np.ndarray) -> np.ndarray | None:
        """NaN and infinite voxels take their last value, unless much of the brain is lost."""
        if (
            volume.dtype.kind != "f"
            or max(-float(volume.min()), float(volume.max())) < LARGEST_VALUE
        ):
            return volume
        voxels = cleaned(volume)
        lost = (voxels == 0) & (volume != 0)
        voxels[lost] = self._last[lost]
        too_many = (voxels[lost] > self._tissue).sum() > MAX_LOST_SHARE * self._brain_voxels
        return None if too_many else voxels
