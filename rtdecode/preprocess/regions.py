"""Label images: 0 outside every region, and regions numbered from 1 with no gaps."""

import numpy as np

from rtdecode.preprocess.settings import PreprocessSettings
from streams.errors import InputError


def renumbered(labels: np.ndarray) -> np.ndarray:
    inside = labels > 0
    result = np.zeros(labels.shape, dtype=np.int32)
    result[inside] = np.unique(labels[inside], return_inverse=True)[1] + 1
    return result


def voxel_regions(mask: np.ndarray) -> np.ndarray:
    return (np.cumsum(mask).reshape(mask.shape) * mask).astype(np.int32)


def cube_regions(mask: np.ndarray, side: int, gap: int, inside: float) -> np.ndarray:
    """Evenly spread cubes, each cut to the mask, and kept if the share `inside` survives."""
    labels = np.zeros(mask.shape, dtype=np.int64)
    kept = mask.copy()
    full = 1
    for along in np.ix_(*map(np.arange, mask.shape)):
        length = along.size
        width = min(side, length)
        count = (length + gap) // (width + gap)
        margin = (length + gap - count * (width + gap)) // 2
        cube, within = np.divmod(along - margin, width + gap)
        kept &= (cube >= 0) & (cube < count) & (within < width)
        labels = labels * count + cube
        full *= width
    labels = (labels + 1) * kept
    return renumbered(labels * (np.bincount(labels.ravel()) >= inside * full)[labels])


def divide(mask: np.ndarray, settings: PreprocessSettings, prefer_voxels: bool) -> np.ndarray:
    """Voxels or cubes. Cubes grow until there are at most `max_regions` of them."""
    few = mask.sum() <= settings.max_regions
    if settings.regions == "voxels" or (settings.regions == "auto" and prefer_voxels and few):
        return voxel_regions(mask)
    side = settings.cube_voxels
    while True:
        labels = cube_regions(mask, side, settings.cube_gap, settings.cube_inside)
        if not labels.any():
            raise InputError(
                f"No cube of {side} voxels a side fits in the mask of {mask.sum()} voxels. "
                "Lower preprocess.cube_voxels, or set preprocess.regions=voxels."
            )
        if labels.max() <= settings.max_regions:
            return labels
        side += 1


def region_voxels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices [3, N] of labelled voxels, region by region, and their regions [N] from 0."""
    voxels = np.array(np.nonzero(labels))
    regions = labels[tuple(voxels)] - 1
    order = np.argsort(regions, kind="stable")
    return voxels[:, order], regions[order].astype(np.intp)
