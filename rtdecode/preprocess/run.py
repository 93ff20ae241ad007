"""One run, volume by volume."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rtdecode.preprocess import kernels
from rtdecode.preprocess.geometry import can_realign, checked_affine, checked_shape, describe
from rtdecode.preprocess.image import Image
from rtdecode.preprocess.mask import cleaned, has_signal, is_blank, shows_head
from rtdecode.preprocess.quality import SpikeDetector, framewise_displacement, trust
from rtdecode.preprocess.reading import MAX_MISSING_SHARE, Reading, Reducer
from rtdecode.preprocess.register import register
from rtdecode.preprocess.series import SeriesReducer, locate_voxels
from rtdecode.preprocess.settings import PreprocessSettings
from rtdecode.preprocess.space import Space, log_skipped_stages
from rtdecode.preprocess.whole_brain import WholeBrainReducer
from streams.codec import ASSUMED_AFFINE
from streams.errors import InputError

MAX_REFERENCES = 10
UNUSABLE_FOR_ALARM = 3
NEVER_ALIKE = 32  # Voxels. Fewer whole numbers can repeat by chance.
UNUSABLE_DVARS = 100.0  # What a blank volume would score.


class Scan(NamedTuple):
    """`regions` are raw means, always finite. `motion` is x, y, z in mm, then in degrees."""

    regions: np.ndarray
    motion: list[float] | None
    framewise_displacement: float | None
    dvars: float
    spike: bool
    weight: float


class RunPreprocessor:
    """Reduces a run's volumes to `space`'s regions. With no space it only measures quality.

    The first volume is the reference. Nothing can vouch for it yet, so it has weight 0, and the
    next volume replaces it if the two disagree.
    """

    def __init__(
        self,
        space: Space | None,
        settings: PreprocessSettings,
        first_volume: np.ndarray,
        affine: ArrayLike | None,
    ) -> None:
        self._space, self._settings, self._first = space, settings, first_volume
        self._shape = checked_shape(first_volume)
        self._affine = self._resolve(affine)
        thick = can_realign(self._shape, self._affine)
        self.realigns = (
            space.realigned if space else settings.realign and thick and shows_head(first_volume)
        )
        if not self.realigns:
            log_skipped_stages(self._shape, not settings.realign)
            if space:
                locate_voxels(space, self._shape, self._affine)
        elif not thick:
            raise InputError(
                f"The model needs whole-brain volumes, but these are {describe(self._shape)}: "
                "region series, or too thin to register. Is this the right series and model?"
            )
        self.needs_alignment = bool(space and self.realigns and not is_blank(first_volume))
        self._refusal: str | None = None
        self._alignment: np.ndarray | None = None
        self._reducer: Reducer | None = None
        self._references = self._reference_voxels = self._unusable = 0
        self._detector = SpikeDetector(settings.spike_ratio)
        self._content, self._stuck = b"", False
        self._regions = space.levels if space else np.empty(0)
        self._good_motion = [0.0] * 6
        self._motion = self._good_motion if self.realigns else None

    @property
    def problem(self) -> str | None:
        """Why the volumes cannot be used, for as long as that lasts."""
        if self._reducer is None:
            return self._refusal
        if self._unusable < UNUSABLE_FOR_ALARM:
            return None
        if self._stuck:
            return "The same image keeps coming under new numbers. Check the scanner's export."
        return "The volumes are blank or damaged, or the head has left the field of view."

    @property
    def missing_regions(self) -> int:
        """How many regions this run cannot measure. Each is held at a constant value."""
        return int(self._reducer.missing.sum()) if self._reducer else 0

    def align(self) -> np.ndarray:
        """The map from the template's mm to the first volume's. Safe to call in another thread."""
        return self._register(self._first)

    def set_alignment(self, matrix: ArrayLike) -> None:
        """Spares `process` from registering the first volume itself."""
        self._alignment = checked_affine(matrix)

    def process(self, volume: np.ndarray) -> Scan:
        """Takes every volume in order, the first included."""
        if checked_shape(volume) != self._shape:
            raise InputError(
                f"This volume is {describe(volume.shape)}, "
                f"but the run began with {describe(self._shape)}."
            )
        self._stuck = self._is_copy(volume)
        if self._stuck:
            self._unusable += 1
            return Scan(self._regions.copy(), None, None, 0.0, True, 0.0)
        settled = self._detector.settled
        if not settled and (not self._reducer or self._is_fuller(volume)) and self._adopt(volume):
            moved = 0.0 if self.realigns else None
            return Scan(self._regions.copy(), self._motion, moved, 0.0, False, 0.0)
        reading = self._reducer.read(volume) if self._reducer else None
        self._unusable = 0 if reading else self._unusable + 1
        if reading is None:
            scan = Scan(self._regions.copy(), None, None, UNUSABLE_DVARS, True, 0.0)
        else:
            scan = self._judge(reading)
        if self._detector.settled:
            return scan
        if self._reducer and self._adopt(volume):
            scan = scan._replace(motion=self._motion)
        return scan._replace(weight=0.0)

    def _is_copy(self, volume: np.ndarray) -> bool:
        """Noise never leaves two scans alike, so a copy of the last volume holds no news."""
        before, self._content = self._content, volume.tobytes(order="A")
        return self._content == before and volume.size >= NEVER_ALIKE and not is_blank(volume)

    def _is_fuller(self, volume: np.ndarray) -> bool:
        """True if the reference lacks voxels that this volume has, as a half-written one does."""
        return bool(np.count_nonzero(has_signal(volume)) > 1.01 * self._reference_voxels)

    def _judge(self, reading: Reading) -> Scan:
        dvars, weight = self._detector.assess(reading.voxels)
        moved = None
        if reading.motion and self._motion:
            moved = framewise_displacement(reading.motion, self._motion)
            # A spoiled volume's pose may be wrong, which is no fault of the volume after it.
            least = min(moved, framewise_displacement(reading.motion, self._good_motion))
            weight = min(weight, trust(least, self._settings.spike_displacement_mm))
            if weight == 1:
                self._good_motion = reading.motion
        self._regions, self._motion = reading.regions, reading.motion
        return Scan(reading.regions, reading.motion, moved, dvars, weight < 1, weight)

    def _adopt(self, volume: np.ndarray) -> bool:
        """Makes `volume` the reference, if it can be one."""
        alignment, self._alignment = self._alignment, None
        if self._references == MAX_REFERENCES:
            return False
        try:
            if is_blank(volume):
                raise InputError("The volumes are blank: every voxel is zero, NaN or the same.")
            self._references += self.realigns  # Bounds the time spent on registrations.
            reducer = self._reducer_for(volume, alignment)
            if reducer.missing.sum() > MAX_MISSING_SHARE * len(self._regions):
                raise InputError(
                    f"{reducer.missing.sum()} of the model's {len(self._regions)} regions are "
                    "outside the field of view or have no signal. Scan the same part of the brain."
                )
            reading = reducer.read(volume)
            if reading is None:
                raise InputError("The volumes show too little detail to follow the head's motion.")
        except InputError as error:
            self._refusal = str(error)
            return False
        self._reducer, self._unusable = reducer, 0
        self._regions, self._motion = reading.regions, reading.motion
        self._reference_voxels = int(np.count_nonzero(has_signal(volume)))
        self._detector.start_from(reading.voxels)
        return True

    def _reducer_for(self, reference: np.ndarray, alignment: np.ndarray | None) -> Reducer:
        if not self.realigns:
            return SeriesReducer(self._space, reference, self._affine)
        return WholeBrainReducer(
            self._space,
            Image(cleaned(reference), self._affine),
            self._register(reference) if alignment is None else alignment,
            self._settings.smoothing_mm,
            self._reducer if isinstance(self._reducer, WholeBrainReducer) else None,
        )

    def _register(self, volume: np.ndarray) -> np.ndarray:
        if self._space is None or not self.realigns:
            return np.eye(4)
        template = Image(self._space.template, self._space.affine)
        return register(template, Image(cleaned(volume), self._affine))

    def _resolve(self, affine: ArrayLike | None) -> np.ndarray:
        if affine is not None:
            return checked_affine(affine)
        if self._space is None:
            return ASSUMED_AFFINE
        if self._space.realigned and self._shape != self._space.shape:
            raise InputError(
                f"The volumes are {describe(self._shape)} and the model's template is "
                f"{describe(self._space.shape)}. Send each volume with its affine."
            )
        return self._space.affine


def first_usable(volumes: Iterable[np.ndarray]) -> np.ndarray:
    """The volume to build a space from: the first that the next one agrees with."""
    detector = SpikeDetector(PreprocessSettings().spike_ratio)
    candidate = None
    for volume in volumes:
        if is_blank(volume):
            continue
        voxels = cleaned(volume).ravel(order="F").astype(np.float64)
        if candidate is not None:
            detector.assess(voxels)
            if detector.settled:
                break
        candidate = volume
        detector.start_from(voxels)
    if candidate is None:
        raise InputError("Every volume of the run is blank, so its mask is empty.")
    return candidate


def reduce_run(
    space: Space, settings: PreprocessSettings, volumes: Iterable[np.ndarray], affine: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """The region means [T, R] and weights [T] of a stored run, exactly as they would be live."""
    volumes = iter(volumes)
    first = next(volumes, None)
    if first is None:
        raise InputError("The run has no volumes.")
    run = RunPreprocessor(space, settings, first, affine)
    scans = [run.process(volume) for volume in chain([first], volumes)]
    weights = np.array([scan.weight for scan in scans])
    if run.problem and not weights.any():
        raise InputError(run.problem)
    return np.array([scan.regions for scan in scans]), weights


def warm_up(space: Space | None) -> None:
    """Compiles the kernels that a run in this space needs."""
    if space is None or space.realigned:
        image = Image(np.ones((4, 4, 4)), np.eye(4)).smoothed(2.0)
        values, _ = image.sample(np.eye(4), np.zeros((3, 4)))
        kernels.weighted_products(np.ones((2, 4)), values, np.empty((2, 2)))
