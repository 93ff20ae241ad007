"""python-rtspm (OpenNFT's port of SPM's realignment), called with OpenNFT's settings."""

import time
from collections.abc import Sequence

import numpy as np
import rtspm

NAME = "python-rtspm"
SMOOTHING_MM = 6.0
WRAP = np.zeros((3, 1))
REALIGN = {"quality": 0.9, "fwhm": 5, "sep": 4, "interp": 4, "wrap": WRAP, "lkp": np.arange(6)}
RESLICE = {"interp": 4, "wrap": WRAP, "mask": 1, "mean": 0, "which": 2}


class RtspmPeer:
    """Realigns, reslices and smooths each volume. Its first call also prepares the reference."""

    def __init__(self, reference: np.ndarray, affine: np.ndarray) -> None:
        self._matrix = affine.copy()
        self._matrix[:3, 3] -= affine[:3, :3].sum(axis=1)  # SPM counts voxels from 1.
        self._images = [self._entry(reference), self._entry(reference)]
        self._fwhm = SMOOTHING_MM / np.linalg.norm(affine[:3, :3], axis=0)
        self._state: list = [[]] * 6
        self._count = 0

    def _entry(self, volume: np.ndarray) -> dict:
        voxels = np.array(volume, dtype=np.float64, order="F")
        return {"mat": self._matrix.copy(), "dim": np.array(volume.shape), "Vol": voxels}

    def realign(self, volume: np.ndarray, passes: int = 1) -> np.ndarray:
        """The map from the reference's mm to the volume's.

        A pass stops after 10 steps at most, short of a large movement. Another goes on from there.
        """
        self._images[1] = self._entry(volume)
        for _ in range(passes):
            self._count += 1
            self._images, *self._state, _ = rtspm.spm_realign_rt(
                self._images, REALIGN, self._count, 1, *self._state
            )
        return self._matrix @ np.linalg.inv(self._images[1]["mat"])

    def process(self, volume: np.ndarray) -> np.ndarray:
        """The realigned, resliced and smoothed volume."""
        self.realign(volume)
        return rtspm.spm_smooth(rtspm.spm_reslice_rt(self._images, RESLICE), self._fwhm)


def seconds_per_volume(volumes: Sequence[np.ndarray], affine: np.ndarray) -> float:
    """The median time for each of `volumes[1:]`, leaving out the set-up on `volumes[0]`."""
    peer = RtspmPeer(volumes[0], affine)
    peer.realign(volumes[0])
    times = []
    for volume in volumes[1:]:
        start = time.perf_counter()
        peer.process(volume)
        times.append(time.perf_counter() - start)
    return float(np.median(times))
