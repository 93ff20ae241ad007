"""Reads a DICOM file of any layout: a slice, a mosaic, a grid or a list of frames."""

import math
from dataclasses import replace

import numpy as np

from streams.scanner import geometry, siemens, vendors
from streams.scanner.elements import CUT_SHORT, Dataset, Elements, parse
from streams.scanner.parts import (
    Contents,
    NotReady,
    Part,
    Series,
    Skipped,
    Unsupported,
    check_shape,
    rescale,
    zero_tail,
)
from streams.scanner.pixels import is_compressed, stored_values
from streams.scanner.tags import Tag
from streams.scanner.vendors import Acquisition

MR_CLASSES = tuple(f"1.2.840.10008.5.1.4.1.1.4{end}" for end in ("", ".1", ".4"))
# Frames that agree in these are of one kind, which spares working it out for each.
KIND_TAGS = (Tag.COMPLEX_COMPONENT, Tag.EFFECTIVE_ECHO_TIME, Tag.ECHO_TIME, Tag.XA_IMAGE_TYPE)


def read_dicom(content: bytes) -> Contents:
    dataset = parse(content)
    header = _frame_header(dataset, 0) if dataset.frames else dataset.top
    if dataset.pixels is None:
        stated_class = header.text(Tag.SOP_CLASS)
        if stated_class and stated_class not in MR_CLASSES:
            raise Skipped("DICOM that holds no image, such as a report")
        raise NotReady(CUT_SHORT)
    vendors.skip_other_scans(header)
    stored = stored_values(dataset, dataset.pixels)
    is_mosaic = not dataset.frames and len(stored) == 1 and vendors.is_mosaic(header)
    scan = vendors.acquisition(header, one_slice=len(dataset.frames) < 2 and not is_mosaic)
    voxel_bytes, padding = stored.size * header.unsigned(Tag.BITS_ALLOCATED) // 8, 0
    pixel_bytes = voxel_bytes // stored.size
    if is_mosaic:
        stored, affine, padding = siemens.unpack_mosaic(header, stored[0])
        parts = [
            _part(header, replace(scan, slices=len(stored)), _scaled(stored, [header]), affine)
        ]
    elif dataset.frames:
        if len(stored) == 1 and scan.vendor == "UIH":
            stored, padding = _unpack_grid(stored[0], scan.slices or len(dataset.frames))
        parts = _frame_parts(dataset, scan, stored)
    elif len(stored) > 1 or "VFRAME" in vendors.image_type(header):
        raise Unsupported("multi-frame DICOM with no position for each frame")
    else:
        parts = [_part(header, scan, _scaled(stored, [header]), geometry.slice_affine(header))]
    if is_compressed(dataset):
        return Contents(parts)  # it ends in a delimiter, which was found
    tail = zero_tail(dataset.pixels[: voxel_bytes - padding * pixel_bytes])
    return Contents(parts, tail - tail % pixel_bytes, stored.shape[2] * pixel_bytes)


def _frame_header(dataset: Dataset, frame: int) -> Elements:
    return Elements(dataset.top.values | dataset.frames[frame], dataset.top.byte_order)


def _unpack_grid(image: np.ndarray, slices: int) -> tuple[np.ndarray, int]:
    across = math.isqrt(slices - 1) + 1
    return geometry.untile(image, slices, math.ceil(slices / across), across)


def _scaled(stored: np.ndarray, headers: list[Elements]) -> np.ndarray:
    """[column, row, slice], by the standard's scale. Philips' private slope is not applied."""
    check_shape(*stored.shape[::-1])
    slopes = np.array([header.decimal(Tag.SLOPE) or 1.0 for header in headers])
    intercepts = np.array([header.decimal(Tag.INTERCEPT) for header in headers])
    return rescale(stored, slopes, intercepts).T


def _part(header: Elements, scan: Acquisition, data: np.ndarray, affine: np.ndarray) -> Part:
    number = vendors.volume_number(header, scan)
    return Part(
        series=vendors.series(header, scan),
        data=data,
        affine=affine,
        tr=scan.tr,
        slices=scan.slices,
        time=None if number is None else number - 1,
        is_run=scan.repeats and vendors.echo_number(header) > 0,
        instance=header.integer(Tag.INSTANCE_NUMBER, 1),
        acquisition=header.integer(Tag.ACQUISITION_NUMBER, 1),
        echoes=header.unsigned(Tag.GE_ECHOES) if scan.vendor == "GE" else 1,
        most_slices=header.integer(Tag.IMAGES_IN_ACQUISITION) or None,
    )


def _frame_parts(dataset: Dataset, scan: Acquisition, stored: np.ndarray) -> list[Part]:
    if len(dataset.frames) != len(stored):
        raise Unsupported("multi-frame DICOM that describes more or fewer frames than it holds")
    headers = [_frame_header(dataset, frame) for frame in range(len(stored))]
    positions = [geometry.position(header) for header in headers]
    orientations = {header.raw(Tag.ORIENTATION): header for header in headers}
    axes = [geometry.slice_affine(header)[:3, :2] for header in orientations.values()]
    if len(axes) > 1 and np.ptp(axes, axis=0).max() > 0.5:
        raise Skipped("a localiser")
    volumes = _group_frames(headers, positions, scan)
    several = len({time for _, time in volumes}) > 1
    if scan.slices is None and (most := max(map(len, volumes.values()))) > 1:
        scan = replace(scan, slices=most)
    if scan.vendor == "SIEMENS" and 1 < len(headers) < (scan.slices or 0):
        # A file is a volume, so this one was aborted, unless a second like it comes.
        scan = replace(scan, slices=len(headers), repeats=False)
    parts = []
    for (_, time), frames in volumes.items():
        # Frames that are short of a volume go on as slices: another file may hold the rest.
        whole = scan.slices is not None and len(frames) >= scan.slices
        for members in [frames] if whole else [[frame] for frame in frames]:
            header = headers[members[0]]
            placed = [positions[frame] for frame in members]
            order, affine = geometry.stack(geometry.slice_affine(header), placed)
            members = [members[place] for place in order]
            # A file that is one volume in order needs no copy.
            in_order = len(members) == len(stored) and members == sorted(members)
            data = _scaled(
                stored if in_order else stored[members], [headers[frame] for frame in members]
            )
            part = _part(header, scan, data, affine)
            part.slices = len(members) if whole else scan.slices
            if several:
                part.time, part.is_run = time, True
            elif part.time == 0 and scan.vendor != "SIEMENS" and whole and part.instance > 1:
                part.time = None  # each file counts its own frames from 1
            parts.append(part)
    return parts


def _group_frames(
    headers: list[Elements], positions: list[tuple[float, float, float]], scan: Acquisition
) -> dict[tuple[Series, int], list[int]]:
    """Frames by kind and volume. Without a temporal index, a position's repeats are its volumes."""
    groups: dict[tuple[tuple[bytes | None, ...], int], list[int]] = {}
    repeats: dict[tuple, int] = {}
    for frame, (header, position) in enumerate(zip(headers, positions, strict=True)):
        raw = tuple(map(header.values.get, KIND_TAGS))
        stated = header.unsigned(Tag.TEMPORAL_INDEX) or header.integer(Tag.TEMPORAL_IDENTIFIER, 1)
        count = repeats[raw, stated, position] = repeats.get((raw, stated, position), -1) + 1
        groups.setdefault((raw, stated - 1 + count), []).append(frame)
    kinds: dict[tuple[bytes | None, ...], Series] = {}
    volumes: dict[tuple[Series, int], list[int]] = {}
    for (raw, time), frames in groups.items():
        if raw not in kinds:
            kinds[raw] = vendors.series(headers[frames[0]], scan)
        volumes.setdefault((kinds[raw], time), []).extend(frames)
    return volumes
