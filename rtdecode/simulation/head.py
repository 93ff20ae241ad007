"""A synthetic head on the paper's 64×64×26 grid, for the simulator and the demo."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from rtdecode.preprocess.geometry import rigid, transform
from rtdecode.preprocess.image import Image

SHAPE = (64, 64, 26)
VOXEL_MM = np.array([3.125, 3.125, 3.2])
N_SOURCES = 345
ANATOMY_SHAPE = (64, 72, 44)  # Taller than the scan, so that movement brings new tissue into view.
BRAIN_RADII_MM = np.array([69.0, 84.0, 60.0])
WHITE, GREY, FLUID, SCALP = 720.0, 950.0, 1350.0, 330.0
THERMAL_NOISE = 8.0
JERKS_PER_VOLUME = 0.005


def _centred(shape: tuple[int, int, int]) -> np.ndarray:
    affine = np.diag([*VOXEL_MM, 1])
    affine[:3, 3] = -VOXEL_MM * (np.array(shape) - 1) / 2
    return affine


AFFINE, ANATOMY_AFFINE = _centred(SHAPE), _centred(ANATOMY_SHAPE)


class Anatomy(NamedTuple):
    """`sources` holds each voxel's source, or `N_SOURCES` outside the brain."""

    brightness: np.ndarray
    sources: np.ndarray


def _positions(shape: tuple[int, int, int], affine: np.ndarray) -> np.ndarray:
    """Every voxel's position [3, N] in mm, x fastest."""
    return transform(affine, np.indices(shape).reshape(3, -1, order="F"))


def _random_field(rng: np.random.Generator, sigma_voxels: float) -> np.ndarray:
    noise = rng.standard_normal(ANATOMY_SHAPE, dtype=np.float32)
    field = ndimage.gaussian_filter(noise, sigma_voxels, mode="wrap", truncate=3)
    return field / field.std()


def _radius(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """1 on the brain's surface: a squarish egg, narrower at the front."""
    a, b, c = BRAIN_RADII_MM
    return (abs(x / (a - 0.06 * y)) ** 2.4 + abs(y / b) ** 2.4 + abs(z / c) ** 2.4) ** (1 / 2.4)


def _source_map(brain: np.ndarray) -> np.ndarray:
    """Each brain voxel joins the nearest of 345 seeds, spaced as the paper's cubes are."""
    seeds = np.mgrid[1:64:5, 0:72:5, 11:36:5].reshape(3, -1)
    inner = np.argsort(_radius(*transform(ANATOMY_AFFINE, seeds)), kind="stable")[:N_SOURCES]
    sources = np.full(ANATOMY_SHAPE, N_SOURCES)
    sources[tuple(seeds[:, np.sort(inner)])] = np.arange(N_SOURCES)
    nearest = ndimage.distance_transform_edt(
        sources == N_SOURCES, return_distances=False, return_indices=True
    )
    return np.where(brain, sources[tuple(nearest)], N_SOURCES)


@cache
def _average_anatomy() -> Anatomy:
    x, y, z = _positions(ANATOMY_SHAPE, ANATOMY_AFFINE).reshape(3, *ANATOMY_SHAPE, order="F")
    radius, folds = _radius(x, y, z), _random_field(np.random.default_rng(0), 1.5)
    brain = radius < 1
    tissue = np.where(radius + 0.15 * folds > 0.72, GREY, WHITE)
    sulci = (abs(folds) < 0.15) & (radius > 0.7)
    fissure = (abs(x) < 2) & (radius > 0.5)
    ventricles = ((abs(x) - 11) / 6) ** 2 + (y / 30) ** 2 + ((z - 8 + y**2 / 70) / 8) ** 2 < 1
    tissue[sulci | fissure | ventricles] = FLUID
    sinus = np.exp(-((x / 22) ** 2 + ((y - 60) / 22) ** 2 + ((z + 42) / 18) ** 2))
    brightness = brain * tissue * (1 - 0.9 * sinus) + SCALP * (abs(radius - 1.12) < 0.03)
    return Anatomy(brightness, _source_map(brain))


@lru_cache(maxsize=4)
def _anatomy(person_seed: int) -> Anatomy:
    """The average head, resized and bent, with folds and coil shading of its own."""
    rng, average = np.random.default_rng(person_seed), _average_anatomy()
    middle = (np.array(ANATOMY_SHAPE).reshape(3, 1, 1, 1) - 1) / 2
    zooms = 1 + rng.uniform(-0.04, 0.04, (3, 1, 1, 1))
    bends = np.array([0.3 * _random_field(rng, 6) for _ in range(3)])
    where = middle + (np.indices(ANATOMY_SHAPE) - middle) * zooms + bends
    brightness = ndimage.map_coordinates(average.brightness, where, order=1)
    brightness *= 1 + 0.05 * _random_field(rng, 1) + 0.06 * _random_field(rng, 10)
    sources = ndimage.map_coordinates(average.sources, where, order=0, cval=N_SOURCES)
    return Anatomy(np.asfortranarray(brightness, dtype=np.float32), np.asfortranarray(sources))


def _head_motion(volumes: int, rng: np.random.Generator) -> np.ndarray:
    """Poses [T, 6] in mm and degrees: a resting place, a slow wander and an occasional jerk."""
    resting = rng.normal(0, [2, 2, 1.5, 2, 1, 1])
    wander = ndimage.gaussian_filter1d(rng.normal(0, 0.02, (volumes, 6)), 3, axis=0)
    jerks = rng.normal(0, 0.3, (volumes, 6)) * (rng.random((volumes, 1)) < JERKS_PER_VOLUME)
    return resting + np.cumsum(wander + jerks, axis=0)


def render_run(
    signal_percent: np.ndarray,
    rng: np.random.Generator,
    *,
    person_seed: int,
    offset: ArrayLike | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Scans of one person whose sources change by `signal_percent` [T, 345], and their affine.

    `offset` moves the head on top of its own motion: x, y, z in mm, then three turns in degrees.
    """
    anatomy, positions = _anatomy(person_seed), _positions(SHAPE, AFFINE)
    poses = _head_motion(len(signal_percent), rng) + (0 if offset is None else np.asarray(offset))
    gains = np.ones((len(poses), N_SOURCES + 1), dtype=np.float32)
    gains[:, :-1] += signal_percent / 100
    data = np.empty((*SHAPE, len(poses)), dtype=np.int16, order="F")
    for index, (pose, gain) in enumerate(zip(poses, gains, strict=True)):
        head = Image(anatomy.brightness * gain.take(anatomy.sources.T).T, ANATOMY_AFFINE)
        values, _ = head.sample(np.linalg.inv(rigid(pose)), positions)
        values += THERMAL_NOISE * rng.standard_normal(len(values), dtype=np.float32)
        data[..., index] = np.rint(np.abs(values)).reshape(SHAPE, order="F")
    return data, AFFINE.copy()
