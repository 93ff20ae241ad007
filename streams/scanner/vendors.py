"""What a DICOM header says of an image's place in a run. Each vendor says it in its own way."""

import re
from dataclasses import dataclass

from streams.scanner import siemens
from streams.scanner.elements import Elements
from streams.scanner.parts import Role, Series, Skipped, opaque, plausible_tr
from streams.scanner.tags import Tag

OTHER_SCANS = {
    "LOCALIZER": "a localiser",
    "DIFFUSION": "a diffusion scan",
    "ASL": "a perfusion scan",
    "FIELD_MAP": "a field map",
    "PHYSIO": "a physiological log",
    "RAWDATA": "raw data",
}
MAPS = frozenset({"TTEST", "GLM", "MEAN", "SUB", "ADC", "DESIGN", "PROJECTION IMAGE", "MPR"})
REFERENCE_NAME = re.compile(r"SBREF|(?<![A-Z])FMAP|FIELD[ _-]?MAP")
NOT_MAGNITUDE = frozenset({"P", "PHASE", "R", "REAL", "I", "IMAGINARY"})
# Below this, a 3-D sequence's repetition time is that of one excitation, not of a volume.
SHORTEST_3D_TR = 0.2


@dataclass(slots=True)
class Acquisition:
    """What holds for all of a file's frames."""

    vendor: str
    key: str
    family: str
    number: int | None
    slices: int | None
    tr: float | None
    repeats: bool


def image_type(header: Elements) -> set[str]:
    both = f"{header.text(Tag.IMAGE_TYPE)}\\{header.text(Tag.XA_IMAGE_TYPE)}"
    return {word.strip() for word in both.split("\\", 32)}


def skip_other_scans(header: Elements) -> None:
    """Scans of one volume need no rule, because no series is used until it proves to be a run."""
    words = image_type(header)
    if header.text(Tag.MODALITY) not in ("MR", "") or header.unsigned(Tag.SAMPLES_PER_PIXEL) > 1:
        raise Skipped("a report or screen capture")
    for word, what in OTHER_SCANS.items():
        if word in words:
            raise Skipped(what)
    if header.text(Tag.GE_SEQUENCE).startswith("EPI2"):
        raise Skipped(OTHER_SCANS["DIFFUSION"])
    if words & MAPS:
        raise Skipped("a map that the scanner computed")
    single_band = "SINGLE-BAND REFERENCE" in header.text(Tag.IMAGE_COMMENTS)
    if single_band or REFERENCE_NAME.search(header.text(Tag.SERIES_DESCRIPTION)):
        raise Skipped("a reference scan or field map")


def acquisition(header: Elements, one_slice: bool) -> Acquisition:
    maker = header.text(Tag.MANUFACTURER)
    vendor = next((v for v in ("SIEMENS", "GE", "PHILIPS", "UIH") if maker.startswith(v)), "")
    study, uid = header.text(Tag.STUDY_UID), header.text(Tag.SERIES_UID)
    number = header.integer(Tag.SERIES_NUMBER)
    tr = header.decimal(Tag.REPETITION_TIME) / 1000
    repeats = header.integer(Tag.TEMPORAL_POSITIONS) > 1
    slices = 0
    if vendor == "SIEMENS":
        protocol = siemens.Protocol(header)
        slices = siemens.slices_per_volume(header, protocol)
        repeats |= protocol.setting(b"lRepetitions") > 0 if protocol else is_mosaic(header)
        if one_slice and siemens.is_xa(header):
            # Series 7 is exported as 7001, 7002 and so on, with a UID for each volume.
            uid, number = "", number // 1000 or number
    elif vendor == "GE":
        slices = header.unsigned(Tag.GE_SLICES)
        tr += header.real(Tag.GE_GROUP_DELAY)
    elif vendor == "PHILIPS":
        slices = header.unsigned(Tag.PHILIPS_SLICES)
    elif vendor == "UIH":
        slices = header.integer(Tag.UIH_SLICES)
    elif one_slice and maker.startswith(("CANON", "TOSHIBA")):
        uid = ""  # it can differ from slice to slice
    per_excitation = header.text(Tag.ACQUISITION_TYPE) == "3D" and tr < SHORTEST_3D_TR
    return Acquisition(
        vendor=vendor,
        key=opaque(study, uid, number),
        family=opaque(study, header.text(Tag.PROTOCOL_NAME)),
        number=number,
        slices=slices if slices > 0 else None,
        tr=None if per_excitation else plausible_tr(tr),
        repeats=repeats,
    )


def is_mosaic(header: Elements) -> bool:
    return "MOSAIC" in image_type(header)


def echo_number(header: Elements) -> int:
    """0 if the header does not say."""
    return max(header.integer(Tag.ECHO_NUMBER), siemens.counter(header, siemens.ECHO))


def series(header: Elements, scan: Acquisition) -> Series:
    words = image_type(header)
    component = "".join(sorted(NOT_MAGNITUDE & {*words, header.text(Tag.COMPLEX_COMPONENT)}))
    if scan.vendor == "GE" and header.unsigned(Tag.GE_COMPONENT):
        component = str(header.unsigned(Tag.GE_COMPONENT))
    if component:
        role = Role.NOT_MAGNITUDE
    elif echo_number(header) > 1:
        role = Role.LATER_ECHO
    elif words & {"MOCO", "DERIVED"} or "MOCOSERIES" in header.text(Tag.SERIES_DESCRIPTION):
        role = Role.PROCESSED
    else:
        role = Role.ORIGINAL
    echo_time = header.decimal(Tag.ECHO_TIME) or header.real(Tag.EFFECTIVE_ECHO_TIME)
    filters = " ".join(sorted(words))
    return Series(scan.key, scan.family, scan.number, role, round(echo_time, 1), component, filters)


def volume_number(header: Elements, scan: Acquisition) -> int | None:
    """Counts from 1. None if only the instance numbers can tell."""
    stated = header.unsigned(Tag.TEMPORAL_INDEX) or header.integer(Tag.TEMPORAL_IDENTIFIER)
    if scan.vendor == "SIEMENS":
        counted = siemens.counter(header, siemens.REPETITION)
        number = max(stated, counted, header.integer(Tag.ACQUISITION_NUMBER))
        split = header.integer(Tag.SERIES_NUMBER)
        if number <= 1 and not counted and split != scan.number:
            number = split % 1000
        return number or None
    return stated or None
