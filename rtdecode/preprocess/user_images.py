"""A user's atlas, mask and template."""

import numpy as np
from scipy import ndimage

from rtdecode.preprocess.geometry import checked_affine, transform, voxel_sizes
from rtdecode.preprocess.mask import cleaned
from streams.errors import InputError
from streams.nifti import read_volume

MIN_ON_BRAIN = 0.5


def _read(path: str) -> tuple[np.ndarray, np.ndarray]:
    try:
        image, affine = read_volume(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return cleaned(image), checked_affine(affine)


def _on_grid(
    path: str, labels: np.ndarray, affine: np.ndarray, brain: np.ndarray, grid: np.ndarray
) -> np.ndarray:
    """Nearest-neighbour labels on the template's grid, once they prove to lie on its brain."""
    voxels = np.indices(brain.shape).reshape(3, -1)
    nearest = np.floor(transform(np.linalg.solve(affine, grid), voxels) + 0.5)
    result = ndimage.map_coordinates(labels, nearest, order=0).reshape(brain.shape)
    if np.count_nonzero(result[brain]) <= MIN_ON_BRAIN * np.count_nonzero(result):
        raise InputError(
            f"{path} is empty, or lies mostly off the brain. It must be in the space of the first "
            "training run, or in that of the image named by preprocess.template."
        )
    return result


def read_atlas(path: str, brain: np.ndarray, grid: np.ndarray) -> np.ndarray:
    image, affine = _read(path)
    labels = image.round()
    if labels.min() < 0 or np.abs(image - labels).max() > 0.05:
        raise InputError(
            f"{path} is not an atlas: its values must be whole numbers, one for each region. "
            "Give a mask or a probability map as preprocess.mask."
        )
    return _on_grid(path, labels.astype(np.int64), affine, brain, grid)


def read_mask(path: str, brain: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Every voxel above zero, except that a map of fractions counts from half its maximum."""
    image, affine = _read(path)
    least = image.max() / 2 if 0 < image.max() < 1.01 else 0
    return _on_grid(path, (image > least).astype(np.uint8), affine, brain, grid) > 0


def read_template(path: str, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Resampled to the runs' voxel size, so that a cube is as large as without a template."""
    image, affine = _read(path)
    steps = np.maximum(np.prod(sizes) ** (1 / 3) / voxel_sizes(affine), 1)
    shape = tuple(((np.array(image.shape) - 1) // steps).astype(int) + 1)
    blurred = ndimage.gaussian_filter(image, (steps - 1) / 2)
    coarse = ndimage.affine_transform(blurred, np.diag(steps), output_shape=shape, order=1)
    return cleaned(coarse), affine @ np.diag([*steps, 1])
