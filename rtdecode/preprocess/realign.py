"""Rigid motion correction of each volume to its run's reference."""

from functools import cached_property

import numpy as np

from rtdecode.preprocess.image import Image
from rtdecode.preprocess.matching import IDENTITY, Matcher, Outline, best_of

CANDIDATE_POINTS = 40_000
POINTS = 12_000
TOLERANCE_MM = 0.02
MAX_STEPS = 20
WIDE_FWHM_MM = 16.0
DOUBTFUL_MISFIT = 0.08
LEAST_CORRELATION = 0.7


class Realigner:
    """Takes images smoothed as the reference was. Each search starts from the last pose found."""

    def __init__(self, reference: Image, outline: Outline) -> None:
        self._reference, self._outline = reference, outline
        points = outline.points(CANDIDATE_POINTS, rim_voxels=4)  # The scalp moves with the brain.
        self._fine = Matcher(reference, points, outline.centre, steepest=POINTS, shading=True)
        self._pose = IDENTITY
        self.centre = outline.centre

    @cached_property
    def _wide(self) -> Matcher:
        points = self._outline.points(POINTS // 3, rim_voxels=3)
        return Matcher(self._reference.smoothed(WIDE_FWHM_MM), points, self._outline.centre)

    def pose(self, image: Image) -> np.ndarray | None:
        """The map from the reference's mm to the image's, or None if it does not show this head."""
        matches = [self._fine.match(image, self._pose, TOLERANCE_MM, MAX_STEPS)]
        if matches[0] is None or matches[0].misfit > DOUBTFUL_MISFIT:
            # A large movement is out of the reach of fine detail.
            blurred = image.smoothed(WIDE_FWHM_MM)
            starts = (self._pose, IDENTITY)
            rough = best_of(self._wide.match(blurred, start, 0.1, MAX_STEPS) for start in starts)
            if rough:
                matches.append(self._fine.match(image, rough.matrix, TOLERANCE_MM, MAX_STEPS))
        best = best_of(matches)
        if best is None or best.correlation < LEAST_CORRELATION:
            return None
        self._pose = best.matrix
        return self._pose
