"""Synthetic scanner exports, written with pydicom, and ways to watch a folder in a test."""

import contextlib
import io
import json
import math
import struct
import threading
import time

import nibabel
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from scipy.spatial.transform import Rotation

from streams.messages import SourceStatus, Volume
from streams.scanner import Watcher

NAME = "Plantedname^Quentin"
EXPORTS = (
    "ge_slices_descending",
    "ge_slices_realtime",
    "philips_classic_slices",
    "philips_parrec_realtime",
    "siemens_mosaic_axial",
    "siemens_mosaic_multiecho",
    "siemens_mosaic_realtime",
    "siemens_mosaic_sagittal",
    "siemens_xa30_enhanced",
    "siemens_xa60_enhanced_7t",
)
# Oblique, with three different voxel sizes, in DICOM's axes: left, posterior, superior.
AXES = Rotation.from_euler("xyz", [12, -7, 5], degrees=True).as_matrix()
SIZES = np.array([3.0, 2.5, 4.0])
ORIGIN = np.array([-20.0, -31.0, 12.0])
AFFINE = np.diag([-1.0, -1, 1, 1]) @ nibabel.affines.from_matvec(AXES * SIZES, ORIGIN)


def voxels(volumes=4, shape=(12, 10, 5), seed=0):
    return np.random.default_rng(seed).integers(1, 4000, (*shape, volumes)).astype("u2")


def decimals(values):
    return [f"{value:.6f}" for value in values]


def position(slice_index, shift=(0, 0)):
    return decimals(ORIGIN + (AXES * SIZES) @ [*shift, slice_index])


def dataset(**elements):
    result = Dataset()
    result.update(elements)
    return result


def image(pixels, maker, series=5, **elements):
    """A classic image of `pixels[row, column]`, or the top of `pixels[frame, row, column]`."""
    result = dataset(
        SOPClassUID=uid.MRImageStorage,
        SOPInstanceUID=uid.generate_uid(),
        PatientName=NAME,
        PatientID=NAME,
        Modality="MR",
        Manufacturer=maker,
        ImageType=["ORIGINAL", "PRIMARY", "M"],
        StudyInstanceUID="1.2.3",
        SeriesInstanceUID=f"1.2.3.{series}",
        SeriesNumber=series,
        ProtocolName="bold",
        Rows=pixels.shape[-2],
        Columns=pixels.shape[-1],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        PixelRepresentation=0,
        PixelData=pixels.astype("<u2").tobytes(),
    )
    if pixels.ndim == 2:
        result.update(geometry() | {"RepetitionTime": 1500, "EchoTime": 30, "EchoNumbers": 1})
    result.update(elements)
    return result


def geometry():
    return {
        "ImageOrientationPatient": decimals(AXES[:, :2].T.ravel()),
        "PixelSpacing": decimals(SIZES[[1, 0]]),
        "SliceThickness": 3,
        "SpacingBetweenSlices": SIZES[2],
    }


def private(target, group, creator, element, kind, value):
    target.add_new((group, element >> 8), "LO", creator)
    target.add_new((group, element), kind, value)
    return target


def encoded(image, syntax=uid.ExplicitVRLittleEndian):
    if "file_meta" not in vars(image):
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = syntax
    file = io.BytesIO()
    image.save_as(file, enforce_file_format=True)
    return file.getvalue()


def slices(data, maker, describe, **elements):
    """A file per slice, volume by volume. `describe(image, t, k)` adds the vendor's counters."""
    files = []
    for t in range(data.shape[3]):
        for k in range(data.shape[2]):
            one = image(data[:, :, k, t].T, maker, ImagePositionPatient=position(k), **elements)
            one.InstanceNumber, one.AcquisitionNumber = t * data.shape[2] + k + 1, 1
            describe(one, t, k)
            files.append(one)
    return files


def ge(data, **elements):
    def describe(one, t, k):
        private(one, 0x21, "GEMS_RELA_01", 0x104F, "SS", data.shape[2])

    elements = {"NumberOfTemporalPositions": 100} | elements
    return slices(data, "GE MEDICAL SYSTEMS", describe, **elements)


def protocol(slice_count, repetitions=99):
    lines = f"sSliceArray.lSize\t = \t{slice_count}\nlRepetitions\t = \t{repetitions}\n"
    return f"### ASCCONV BEGIN ###\n{lines}### ASCCONV END ###".encode()


def csa(**entries):
    block = b"SV10\4\3\2\1" + struct.pack("<II", len(entries), 77)
    for name, values in entries.items():
        block += struct.pack("<64sI4sIII", name.encode(), len(values), b"FD", 4, len(values), 77)
        for value in values:
            text = f"{value:.8f}\0".encode()
            block += struct.pack("<4I", len(text), len(text), 77, len(text))
            block += text + bytes(-len(text) % 4)
    return block


def tiled(volume, down, across):
    columns, rows, count = volume.shape
    grid = np.zeros((rows * down, columns * across), "u2")
    for k in range(count):
        top, left = k // across * rows, k % across * columns
        grid[top : top + rows, left : left + columns] = volume[:, :, k].T
    return grid


def mosaics(data, reverse=False, **elements):
    count = data.shape[2]
    side = math.ceil(math.sqrt(count))
    corner = position((count - 1) * reverse, np.array(data.shape[:2]) * (1 - side) / 2)
    header = csa(NumberOfImagesInMosaic=[count], SliceNormalVector=AXES[:, 2] * (-1) ** reverse)
    elements = {"ImageType": ["ORIGINAL", "PRIMARY", "M", "ND", "MOSAIC"]} | elements
    files = []
    for t in range(data.shape[3]):
        pixels = tiled(data[:, :, :: (-1) ** reverse, t], side, side)
        one = image(pixels, "SIEMENS", ImagePositionPatient=corner, **elements)
        one.InstanceNumber = one.AcquisitionNumber = t + 1
        private(one, 0x29, "SIEMENS CSA HEADER", 0x1010, "OB", header)
        files.append(private(one, 0x29, "SIEMENS CSA HEADER", 0x1020, "OB", protocol(count)))
    return files


def grids(data):
    count = data.shape[2]
    across = math.ceil(math.sqrt(count))
    files = []
    for t in range(data.shape[3]):
        one = image(tiled(data[..., t], math.ceil(count / across), across), "UIH")
        one.ImageType, one.InstanceNumber = ["ORIGINAL", "PRIMARY", "M", "VFRAME"], t + 1
        one.ImagePositionPatient = position(0)
        frames = [dataset(ImagePositionPatient=position(k)) for k in range(count)]
        private(one, 0x65, "Image Private Header", 0x1050, "DS", count)
        files.append(private(one, 0x65, "Image Private Header", 0x1051, "SQ", frames))
    return files


def frame(t, k, echo_time=30.0, component="MAGNITUDE", slope=1):
    return dataset(
        FrameContentSequence=[dataset(TemporalPositionIndex=t + 1, InStackPositionNumber=k + 1)],
        PlanePositionSequence=[dataset(ImagePositionPatient=position(k))],
        MREchoSequence=[dataset(EffectiveEchoTime=echo_time)],
        MRImageFrameTypeSequence=[dataset(ComplexImageComponent=component)],
        PixelValueTransformationSequence=[dataset(RescaleSlope=slope, RescaleIntercept=0)],
    )


def enhanced(frames, maker, **elements):
    """`frames` pairs each `[column, row]` array with its functional groups."""
    measures = geometry()
    orientation = dataset(ImageOrientationPatient=measures.pop("ImageOrientationPatient"))
    shared = dataset(
        PlaneOrientationSequence=[orientation],
        PixelMeasuresSequence=[dataset(**measures)],
        MRTimingAndRelatedParametersSequence=[dataset(RepetitionTime=1500)],
    )
    return image(
        np.array([pixels.T for pixels, _ in frames]),
        maker,
        SOPClassUID=uid.EnhancedMRImageStorage,
        NumberOfFrames=len(frames),
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[groups for _, groups in frames],
        **elements,
    )


def xa_enhanced(data, echo=1, kept_slices=None, **elements):
    files = []
    for t in range(data.shape[3]):
        frames = [(data[:, :, k, t], frame(t, k, 15.0 * echo)) for k in range(data.shape[2])]
        for _, groups in frames:
            counters = f"X_{echo}_1_1_{t + 1}_1_1_1_1_1_1_1_9"
            item = private(Dataset(), 0x21, "SIEMENS MR SDI 02", 0x1106, "LO", counters)
            private(groups, 0x21, "SIEMENS MR SDI 02", 0x11FE, "SQ", [item])
        one = enhanced(frames[:kept_slices], "Siemens Healthineers", **elements)
        one.SoftwareVersions, one.InstanceNumber, one.AcquisitionNumber = (
            "syngo MR XA30",
            t + 1,
            t + 1,
        )
        item = private(Dataset(), 0x21, "SIEMENS MR SDS 01", 0x1019, "OB", protocol(data.shape[2]))
        private(
            one.SharedFunctionalGroupsSequence[0], 0x21, "SIEMENS MR SDS 01", 0x10FE, "SQ", [item]
        )
        files.append(one)
    return files


def write(folder, images, prefix="", syntax=uid.ExplicitVRLittleEndian):
    """Names have no extension or zero padding, so that their order means nothing."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{prefix}{number}" for number in range(1, len(images) + 1)]
    for path, one in zip(paths, images, strict=True):
        path.write_bytes(encoded(one, syntax))
    return paths


def sample_files(data, name):
    """A real export's files in acquisition order, as (name, bytes)."""
    folder = data / "scanner" / name
    volumes = json.loads((folder / "expected.json").read_text())["files_by_volume"]
    return [(file, (folder / "in" / file).read_bytes()) for files in volumes for file in files]


def assert_run(volumes, data, affine=AFFINE):
    """The volumes are one series with the voxels of `data`, at the same places in the head."""
    volumes = sorted(volumes, key=lambda volume: volume.index)
    assert [volume.index for volume in volumes] == list(range(data.shape[3]))
    assert len({volume.series for volume in volumes}) == 1
    for volume in volumes:
        ours = canonical(volume.data, volume.affine)
        expected = canonical(data[..., volume.index], affine)
        np.testing.assert_allclose(ours.dataobj, expected.dataobj, rtol=1e-6)
        np.testing.assert_allclose(ours.affine, expected.affine, atol=1e-3)


def canonical(data, affine):
    return nibabel.as_closest_canonical(nibabel.Nifti1Image(data.astype("f8"), np.array(affine)))


class Received:
    def __init__(self):
        self.messages = []
        self._changed = threading.Condition()

    def __call__(self, message):
        with self._changed:
            self.messages.append(message)
            self._changed.notify_all()

    @property
    def volumes(self):
        return [message for message in self.messages if isinstance(message, Volume)]

    @property
    def statuses(self):
        return [message for message in self.messages if isinstance(message, SourceStatus)]

    def until(self, condition):
        with self._changed:
            assert self._changed.wait_for(condition, 60), self.statuses

    def wait(self, count):
        self.until(lambda: len(self.volumes) >= count)
        return self.volumes


@contextlib.contextmanager
def watching(folder, **options):
    received = Received()
    watcher = Watcher(folder, received, **options)
    watcher.start()
    try:
        yield received
    finally:
        watcher.stop()
    assert not [status for status in received.statuses if "internal error" in status.text]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
