"""Which voxels hold a signal, and which of those are brain."""

import numpy as np
from scipy import ndimage

from streams.errors import InputError

LARGEST_VALUE = 1e15  # Squares of anything smaller still fit in float32.
SCALP_BRIDGE_MM = 6.0
MIN_BRAIN_VOXELS = 200
AIR_BRIGHTNESS = 0.2


def has_signal(values: np.ndarray) -> np.ndarray:
    """Scanners and masking tools both write an exact zero for "no data"."""
    return (values != 0) & (np.abs(values) < np.float64(LARGEST_VALUE))


def is_blank(volume: np.ndarray) -> bool:
    """True for no signal, or one value throughout anything larger than a few region means."""
    values = volume[has_signal(volume)]
    return values.size == 0 or (values.size > 1000 and values.min() == values.max())


def cleaned(volume: np.ndarray) -> np.ndarray:
    """A float32 copy with x fastest in memory, and zero for NaN and infinity."""
    return np.asfortranarray(np.where(has_signal(volume), volume, 0), dtype=np.float32)


def shows_head(volume: np.ndarray) -> bool:
    """A head has dark air around it. Region series have none, and centred data go far below 0."""
    dark, bright = np.quantile(cleaned(volume), [0.05, 0.995])
    return bool(abs(dark) <= AIR_BRIGHTNESS * bright)


def tissue_threshold(image: np.ndarray) -> float:
    """Otsu's threshold on the square root, so that tissue far from the coil is not cut off."""
    roots = np.sqrt(np.maximum(image.ravel(order="F"), 0))
    top = float(np.quantile(roots[roots > 0], 0.98)) if roots.any() else 1.0
    counts = np.bincount((np.minimum(roots / top, 1) * 127).astype(np.intp), minlength=128)
    below, moment = np.cumsum(counts / roots.size), np.cumsum(counts / roots.size * np.arange(128))
    separation = (moment[-1] * below - moment) ** 2 / (below * (1 - below) + 1e-9)
    return float((np.argmax(separation) + 1) / 127 * top) ** 2


def brain_mask(image: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The largest bright body of a cleaned image, parted from scalp and eyes, with no holes."""
    bright = image > tissue_threshold(image)
    steps = max(1, round(SCALP_BRIDGE_MM / max(float(np.median(sizes)), 1.0)))
    parts, count = ndimage.label(ndimage.binary_erosion(bright, iterations=steps, border_value=1))
    if count:
        core = parts == 1 + np.argmax(np.bincount(parts.ravel())[1:])
        mask = ndimage.binary_dilation(core, iterations=steps + 1, mask=bright)
        background, count = ndimage.label(~mask)
        rim = np.ones(mask.shape, dtype=bool)
        rim[1:-1, 1:-1, 1:-1] = False
        outside = np.zeros(count + 1, dtype=bool)
        outside[background[rim & ~mask]] = True
        mask = ~outside[background]
        if mask.sum() >= MIN_BRAIN_VOXELS:
            return mask
    raise InputError(
        "No brain was found in the volume. If its voxels are region series or have had their "
        "mean removed, set preprocess.realign=false."
    )
