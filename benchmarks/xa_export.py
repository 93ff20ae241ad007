"""Files like a Siemens XA export of any volumes: a real header, resized, with new voxels."""

import copy
import io
import re
import struct

import numpy as np
import pydicom

from benchmarks.measure import DATA

SCANNER = DATA / "scanner"
UNNUMBERED = "987654"


class XaFiles:
    def __init__(self, shape: tuple[int, ...], affine: np.ndarray, tr: float, series: int) -> None:
        image = pydicom.dcmread(min((SCANNER / "siemens_xa30_enhanced" / "in").iterdir()))
        placed = np.diag([-1, -1, 1]) @ affine[:3]
        sizes = np.linalg.norm(placed[:, :3], axis=0)
        frame = image.PerFrameFunctionalGroupsSequence[0]
        cosines = (placed[:, :2] / sizes[:2]).T.ravel()
        frame.PlaneOrientationSequence[0].ImageOrientationPatient = _decimals(cosines)
        frame.PixelMeasuresSequence[0].PixelSpacing = _decimals(sizes[[1, 0]])
        frames = [copy.deepcopy(frame) for _ in range(shape[2])]
        for k, frame in enumerate(frames):
            frame.PlanePositionSequence[0].ImagePositionPatient = _decimals(placed @ [0, 0, k, 1])
            frame.FrameContentSequence[0].InStackPositionNumber = k + 1
            frame.FrameContentSequence[0].DimensionIndexValues = [1, k + 1, int(UNNUMBERED)]
            frame.FrameContentSequence[0].TemporalPositionIndex = int(UNNUMBERED)
        image.PerFrameFunctionalGroupsSequence = frames
        shared = image.SharedFunctionalGroupsSequence[0]
        shared.MRTimingAndRelatedParametersSequence[0].RepetitionTime = round(tr * 1000)
        protocol = shared[0x002110FE][0][0x00211019]
        slices = rb"\g<1>%d" % shape[2]
        protocol.value = re.sub(rb"(sSliceArray.lSize\s*=\s*)\d+", slices, protocol.value)
        image.Columns, image.Rows, image.NumberOfFrames = shape
        image.BitsStored, image.HighBit = 16, 15
        image.SeriesNumber, image.SOPInstanceUID = series, f"2.25.1{UNNUMBERED}"
        image.AcquisitionNumber = image.InstanceNumber = UNNUMBERED
        image.AcquisitionDateTime = f"20220711120906.{UNNUMBERED}"
        image.file_meta.MediaStorageSOPInstanceUID = image.SOPInstanceUID
        image.PixelData = bytes(2 * int(np.prod(shape)))
        file = io.BytesIO()
        image.save_as(file)
        self._header = file.getvalue()[: -len(image.PixelData)]

    def content(self, index: int, volume: np.ndarray) -> bytes:
        header = self._header.replace(UNNUMBERED.encode(), b"%06d" % (index + 1))
        header = header.replace(struct.pack("<I", int(UNNUMBERED)), struct.pack("<I", index + 1))
        return header + volume.clip(0).astype("<u2").tobytes("F")


def _decimals(values: np.ndarray) -> list[str]:
    return [f"{value:.5f}" for value in values]
