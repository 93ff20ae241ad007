"""Real volumes with known motion added, and errors measured as displacements of the brain."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from rtdecode.preprocess import PreprocessSettings, RunPreprocessor
from rtdecode.preprocess.geometry import rigid, transform
from rtdecode.preprocess.image import Image
from rtdecode.preprocess.matching import Outline
from streams.nifti import open_image


def read_run(path: Path) -> tuple[list[np.ndarray], np.ndarray]:
    image = open_image(path)
    return list(image.volumes()), image.affine


def moved(volume: np.ndarray, affine: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Resliced by SciPy's cubic splines, which share no code with the realignment."""
    matrix = np.linalg.inv(pose @ affine) @ affine
    resliced = ndimage.affine_transform(volume, matrix, output=np.float32, mode="nearest")
    return np.asfortranarray(resliced)


def regridded(
    volume: np.ndarray, affine: np.ndarray, shape: tuple[int, int, int], voxel_mm: float
) -> tuple[np.ndarray, np.ndarray]:
    """The same head on another grid with the same centre, and that grid's affine."""
    zooms = voxel_mm / np.linalg.norm(affine[:3, :3], axis=0)
    matrix = np.diag([*zooms, 1])
    matrix[:3, 3] = (np.array(volume.shape) - 1 - zooms * (np.array(shape) - 1)) / 2
    resliced = ndimage.affine_transform(volume, matrix, output_shape=shape, order=1)
    return np.asfortranarray(resliced), affine @ matrix


class Head:
    """The brain of a run's first volume."""

    def __init__(self, volume: np.ndarray, affine: np.ndarray) -> None:
        self._affine, self._outline = affine, Outline(Image(volume, affine))

    def pose(self, motion: Sequence[float] | np.ndarray) -> np.ndarray:
        return rigid(motion, self._outline.centre)

    def random_poses(self, count: int) -> list[np.ndarray]:
        """Up to 2 mm and 3° on every axis."""
        limits = np.array([2, 2, 2, 3, 3, 3])
        return [
            self.pose(row) for row in np.random.default_rng(0).uniform(-limits, limits, (count, 6))
        ]

    def realign(self, volumes: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The poses that rtdecode publishes for `volumes[1:]`."""
        run = RunPreprocessor(None, PreprocessSettings(), volumes[0], self._affine)
        return [self.pose(run.process(volume).motion) for volume in volumes][1:]

    def distance(self, poses: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> float:
        """How far apart two lists of poses put a brain voxel, on average, in mm."""
        gaps = [transform(a - b, self._outline.brain) for a, b in zip(poses, others, strict=True)]
        return float(np.linalg.norm(gaps, axis=1).mean())
