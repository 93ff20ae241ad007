"""Chooses the reader for a file."""

import importlib
import os
from pathlib import Path

import numpy as np

from streams.scanner.dicom import read_dicom
from streams.scanner.elements import PREAMBLE_BYTES, looks_like_dicom
from streams.scanner.nifti_files import read_nifti
from streams.scanner.parts import MAX_FILE_BYTES, Blank, Contents, NotReady, Skipped, Unsupported

REREAD_BYTES = 2**17
PAIRS = {".par": ".rec", ".hdr": ".img"}
HEADERS = {voxels: header for header, voxels in PAIRS.items()}
TEMPORARY = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~")
OTHER_FORMATS = {
    ".brik": "AFNI BRIK",
    ".mnc": "MINC",
    ".mgh": "FreeSurfer MGH",
    ".mgz": "FreeSurfer MGZ",
    ".nrrd": "NRRD",
    ".mha": "MetaImage",
    ".fmr": "BrainVoyager FMR",
    ".mrd": "ISMRMRD",
    ".pixeldata": "Siemens PixelData",
    "2dseq": "Bruker 2dseq",
    ".dcm.gz": "gzipped DICOM",
    ".hdr.gz": "gzipped Analyze",
    ".zip": "a ZIP archive",
    ".tar": "a tar archive",
    ".tgz": "a tar archive",
    ".tar.gz": "a tar archive",
}


def header_file(path: str) -> str:
    """The file that stands for a pair. Any other file stands for itself."""
    return _partner(path, HEADERS)


def voxel_file(path: str) -> str:
    return _partner(path, PAIRS)


def is_nifti(path: str) -> bool:
    return path.lower().endswith((".nii", ".nii.gz", ".hdr"))


def is_temporary(path: str) -> bool:
    name = Path(path).name.lower()
    return name.startswith(".") or name.endswith(TEMPORARY)


def load_readers() -> None:
    """Imports the slow libraries that some formats need, so that no live volume waits for them."""
    importlib.import_module("streams.scanner.parrec")


def read_file(path: str) -> Contents:
    """Reads a file or, given its header, a pair. Raises Skipped, Unsupported or NotReady."""
    name = Path(path).name.lower()
    if is_temporary(path):
        raise Skipped("a hidden or temporary file")
    if name == "dicomdir":
        raise Skipped("a DICOM index")
    for ending, what in OTHER_FORMATS.items():
        if name.endswith(ending):
            raise Unsupported(f"{what}. Export DICOM, PAR/REC or NIfTI files instead")
    try:
        with np.errstate(all="ignore"):
            return _read(path, name)
    except FileNotFoundError:
        raise NotReady("one file of a pair, without the other") from None
    except OSError:
        raise NotReady("a file that is locked or may not be read") from None


def _read(path: str, name: str) -> Contents:
    if is_nifti(path):
        header = _content(path)
        voxels = _content(voxel_file(path)) if name.endswith(".hdr") else header
        return read_nifti(Path(path), header, voxels)
    if name.endswith(".par"):
        from streams.scanner.parrec import read_parrec

        return read_parrec(Path(path), _content(path), _content(voxel_file(path)))
    return read_dicom(_content(path, dicom=True))


def _content(path: str, dicom: bool = False) -> bytes:
    """Never a memory map, because the file may still change."""
    with Path(path).open("rb", buffering=0) as file:
        if dicom and not looks_like_dicom(start := file.read(PREAMBLE_BYTES)):
            if (bytes(128) + b"DICM").startswith(start.rstrip(b"\0")):
                raise Blank("a blank file", PREAMBLE_BYTES)
            raise Skipped("a file that is not an image")
        if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
            raise Unsupported(f"a file over the limit of {MAX_FILE_BYTES >> 30} GB")
        file.seek(0)
        content = file.readall()
        # A writer that fills a file can overtake the read, leaving zeros in the middle of it.
        file.seek(0)
        while (offset := file.tell()) < len(content):
            again = file.read(min(REREAD_BYTES, len(content) - offset))
            if not again or not content.startswith(again, offset):
                raise NotReady("a file that changes while it is read")
        return content


def _partner(path: str, partners: dict[str, str]) -> str:
    ending = partners.get(path[-4:].lower())
    if ending is None:
        return path
    names = [path[:-4] + ending, path[:-4] + ending.upper()]
    if path[-4:].isupper():
        names.reverse()
    return next((name for name in names if Path(name).is_file()), names[0])
