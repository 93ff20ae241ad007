"""Plays the scanner's part, so that a lab can rehearse without one."""

import time
from pathlib import Path
from secrets import token_hex

import numpy as np

from streams.messages import Volume
from streams.nifti_writer import write_image


class ExportWriter:
    """Writes each volume as a NIfTI file, and each series into a new subfolder of `folder`."""

    def __init__(self, folder: str | Path) -> None:
        self._folder = Path(folder)
        self._subfolders: dict[str, Path] = {}

    def write(self, volume: Volume) -> Path:
        if volume.series not in self._subfolders:
            self._subfolders[volume.series] = self._new_subfolder()
        path = self._subfolders[volume.series] / f"volume-{volume.index:06d}.nii"
        affine = np.eye(4) if volume.affine is None else np.array(volume.affine)
        write_image(path, volume.data, affine, volume.tr)
        return path

    def _new_subfolder(self) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        subfolder = self._folder / f"rehearsal-{time.strftime('%Y%m%d-%H%M%S')}-{token_hex(4)}"
        subfolder.mkdir()
        return subfolder
