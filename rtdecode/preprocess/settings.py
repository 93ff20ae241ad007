"""The `[preprocess]` table of a config. `docs/preprocessing.md` explains each key."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class PreprocessSettings(Struct, frozen=True, forbid_unknown_fields=True):
    realign: bool = True
    smoothing_mm: Annotated[float, Meta(ge=0, le=20)] = 6.0
    regions: Literal["auto", "cubes", "voxels"] = "auto"
    cube_voxels: Annotated[int, Meta(ge=1, le=64)] = 4
    cube_gap: Annotated[int, Meta(ge=0, le=64)] = 1
    cube_inside: Annotated[float, Meta(gt=0, le=1)] = 0.7
    max_regions: Annotated[int, Meta(ge=1, le=20_000)] = 3000
    atlas: str = ""
    mask: str = ""
    template: str = ""
    spike_ratio: Annotated[float, Meta(gt=1, le=1e6)] = 2.0
    spike_displacement_mm: Annotated[float, Meta(gt=0, le=1e6)] = 0.9
