"""The common space that a model stores: a template, its mask and its regions."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rtdecode.preprocess.geometry import (
    can_realign,
    checked_affine,
    checked_shape,
    describe,
    voxel_sizes,
)
from rtdecode.preprocess.mask import (
    brain_mask,
    cleaned,
    has_signal,
    is_blank,
    shows_head,
    tissue_threshold,
)
from rtdecode.preprocess.regions import divide, region_voxels, renumbered
from rtdecode.preprocess.settings import PreprocessSettings
from rtdecode.preprocess.user_images import read_atlas, read_mask, read_template
from streams.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Space:
    """`labels` numbers the regions from 1. Without `realigned`, voxels are used where they lie."""

    template: np.ndarray
    affine: np.ndarray
    mask: np.ndarray
    labels: np.ndarray
    realigned: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return self.template.shape

    @cached_property
    def n_regions(self) -> int:
        return int(self.labels.max())

    @cached_property
    def members(self) -> tuple[np.ndarray, np.ndarray]:
        """The indices [3, N] of the regions' voxels, and the region [N] of each."""
        return region_voxels(self.labels)

    @cached_property
    def levels(self) -> np.ndarray:
        """The template's region means, which stand in for regions that a run cannot measure."""
        voxels, regions = self.members
        return np.bincount(regions, self.template[tuple(voxels)]) / np.bincount(regions)

    def paint(self, values: ArrayLike) -> np.ndarray:
        """An image with each region's value in its voxels, and zero elsewhere."""
        return np.concatenate([[0.0], np.asarray(values)])[self.labels]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(getattr(self, name)) for name in self.__dataclass_fields__}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        damaged = InputError("The model's template and regions are damaged. Fit the model again.")
        kinds = {"template": "f", "affine": "f", "mask": "b", "labels": "i", "realigned": "b"}
        if any(name not in arrays or arrays[name].dtype.kind != kinds[name] for name in kinds):
            raise damaged
        template, affine, mask, labels, realigned = (arrays[name] for name in kinds)
        affine = checked_affine(affine)
        if not (
            checked_shape(template) == mask.shape == labels.shape
            and realigned.size == 1
            and mask.any()
            and labels.any()
            and np.array_equal(labels, renumbered(labels))
            and (can_realign(template.shape, affine) or not realigned)
        ):
            raise damaged
        return cls(cleaned(template), affine, mask, labels, bool(realigned))


@cache
def log_skipped_stages(shape: tuple[int, ...], by_choice: bool) -> None:
    """Cached, so that a cohort's hundreds of runs give one line."""
    thin = f"{describe(shape)} volumes are region series or too thin to realign"
    reason = "preprocess.realign is false" if by_choice else thin
    log.info("Skipping realignment, registration and smoothing: %s.", reason)


def build_space(first_volume: np.ndarray, affine: ArrayLike, settings: PreprocessSettings) -> Space:
    """Made from one volume, so that no cross-validation fold learns from its held-out runs."""
    shape, affine = checked_shape(first_volume), checked_affine(affine)
    if is_blank(first_volume):
        raise InputError("The first training volume is blank, so its mask is empty.")
    realigned = settings.realign and can_realign(shape, affine) and shows_head(first_volume)
    template = cleaned(first_volume)
    if realigned:
        if settings.template:
            template, affine = read_template(settings.template, voxel_sizes(affine))
        mask = brain_mask(template, voxel_sizes(affine))
    elif settings.template:
        raise InputError("preprocess.template needs whole-brain volumes that are realigned.")
    else:
        log_skipped_stages(shape, not settings.realign)
        mask = has_signal(template)
        if mask.sum() > settings.max_regions and template.min() >= 0:
            tissue = template > tissue_threshold(template)
            if template[tissue].sum() > 0.8 * template.sum():  # What is left out is only air.
                mask = tissue
    allowed = mask & read_mask(settings.mask, mask, affine) if settings.mask else mask
    if settings.atlas:
        labels = renumbered(read_atlas(settings.atlas, mask, affine) * allowed)
    else:
        labels = divide(allowed, settings, prefer_voxels=bool(settings.mask) or not realigned)
    if not labels.any():
        raise InputError(f"No region of {settings.atlas} lies inside {settings.mask}.")
    if labels.max() > settings.max_regions:
        raise InputError(
            f"{labels.max()} regions are more than preprocess.max_regions "
            f"({settings.max_regions}). Raise it, or use a smaller mask or a coarser atlas."
        )
    return Space(template, affine, mask, labels, realigned)
