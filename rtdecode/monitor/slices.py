"""Small grey pictures of a volume."""

import math

import msgspec
import numpy as np

from rtdecode.monitor.orientation import upright
from streams.messages import Volume

MAX_SIDE = 128
THIN = 8  # with fewer voxels across, a side view shows nothing


class Slice(msgspec.Struct):
    """`pixels` has a byte for each voxel, row by row from the top. `aspect` is width/height."""

    name: str
    width: int
    height: int
    aspect: float
    pixels: bytes


def slices(volume: Volume) -> list[Slice]:
    """Three planes of a whole brain, or the middle slice of anything thinner."""
    data, sizes = upright(volume.data, volume.affine)
    if min(data.shape) >= THIN:
        names = {0: "Sagittal", 1: "Coronal", 2: "Axial"}
    else:
        names = {int(np.argmin(data.shape)): "Slice"}
    middle = [side // 2 for side in data.shape]
    middle[0] += data.shape[0] // 10  # beside the fissure, which shows little brain
    planes = {axis: np.rot90(np.moveaxis(data, axis, 0)[middle[axis]]) for axis in names}
    extent = sizes * data.shape
    return [
        _grey(names[axis], plane, float(np.divide(*np.delete(extent, axis))))
        for axis, plane in planes.items()
    ]


def _grey(name: str, plane: np.ndarray, aspect: float) -> Slice:
    if min(plane.shape) == 1:  # a list of regions, folded into a square
        side = math.ceil(math.sqrt(plane.size))
        plane, aspect = np.pad(plane.ravel(), (0, side**2 - plane.size)).reshape(side, side), 1.0
    step = math.ceil(max(plane.shape) / MAX_SIDE)
    values = (
        np.nan_to_num(plane[::step, ::step].astype(float), posinf=0, neginf=0) / 2
    )  # cannot overflow
    ranked = np.sort(values, axis=None)
    low, high = ranked[ranked.size // 100], ranked[-1 - ranked.size // 200]
    grey = (values.clip(low, high) - low) / (high - low or 1.0) * 255
    return Slice(name, grey.shape[1], grey.shape[0], aspect, grey.astype(np.uint8).tobytes())
