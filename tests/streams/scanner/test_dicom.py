"""Synthetic files for the layouts of which we have no real export."""

import random

import numpy as np
import pytest
from pydicom import uid

from streams.errors import InputError
from streams.scanner import read_export
from streams.scanner.assembler import Assembler
from streams.scanner.dicom import read_dicom
from tests.support import scanner as synthetic
from tests.support.scanner import assert_run, encoded, private, voxels, write

DATA = voxels()
SLICES, VOLUMES = DATA.shape[2:]
OTHER = voxels(seed=1)
FRAMES = [(t, k) for k in range(SLICES) for t in range(VOLUMES)]


def xa_slices(number=lambda t: 7001 + t, with_protocol=True):
    def describe(one, t, k):
        one.SoftwareVersions, one.SeriesNumber = "syngo MR XA30", number(t)
        one.SeriesInstanceUID, one.InstanceNumber = f"1.2.9.{t}", k + 1
        if with_protocol:
            private(one, 0x21, "SIEMENS MR SDS 01", 0x1019, "OB", synthetic.protocol(SLICES))
            private(one, 0x21, "SIEMENS MR SDI 02", 0x1106, "LO", f"X_1_1_1_{t + 1}_1_1_1_1")

    return synthetic.slices(DATA, "Siemens Healthineers", describe)


def canon():
    def describe(one, t, k):
        one.SeriesInstanceUID = f"1.2.9.{k}"

    return synthetic.slices(DATA, "CANON_MEC", describe)


def by_acquisition():
    def describe(one, t, k):
        one.InstanceNumber, one.AcquisitionNumber = k + 1, t + 1

    return synthetic.slices(DATA, "Other", describe)


def philips_slices():
    def describe(one, t, k):
        one.InstanceNumber, one.TemporalPositionIdentifier = k * VOLUMES + t + 1, t + 1
        one.PixelData = (DATA[:, :, k, t].T * 2 + 6).astype("<u2").tobytes()
        private(one, 0x2001, "Philips Imaging DD 001", 0x1018, "SL", SLICES)
        private(one, 0x2005, "Philips MR Imaging DD 001", 0x100E, "FL", 0.003)

    return synthetic.slices(DATA, "Philips", describe, RescaleSlope=0.5, RescaleIntercept=-3)


def philips_enhanced():
    frames = [(OTHER[:, :, k, t], synthetic.frame(t, k, component="PHASE")) for t, k in FRAMES]
    frames += [(OTHER[:, :, k, t], synthetic.frame(t, k, echo_time=50.0)) for t, k in FRAMES]
    for t, k in FRAMES:
        groups = synthetic.frame(t, k, slope=1 / 2**k)
        hidden = synthetic.dataset(RescaleSlope=300, ImagePositionPatient=[0, 0, 0])
        private(groups, 0x2005, "Philips MR Imaging DD 005", 0x140F, "SQ", [hidden])
        frames.append((DATA[:, :, k, t] * 2**k, groups))
    return [synthetic.enhanced(frames, "Philips Medical Systems")]


def enhanced_volumes(index=lambda t: t):
    return [
        synthetic.enhanced(
            [(DATA[:, :, k, t], synthetic.frame(index(t), k)) for k in (3, 0, 4, 1, 2)],
            "Other",
            InstanceNumber=t + 1,
        )
        for t in range(VOLUMES)
    ]


def enhanced_without_time():
    frames = [(DATA[:, :, k, t], synthetic.frame(t, k)) for t, k in FRAMES]
    for _, groups in frames:
        del groups.FrameContentSequence
    return [synthetic.enhanced(frames, "Other")]


def mosaics_of_two_echoes():
    later = synthetic.mosaics(OTHER, EchoNumbers=2, EchoTime=50)
    files = [one for pair in zip(later, synthetic.mosaics(DATA), strict=True) for one in pair]
    for number, one in enumerate(files, 1):
        one.InstanceNumber = number
    return files


LAYOUTS = {
    "mosaic": lambda: synthetic.mosaics(DATA),
    "reversed mosaic": lambda: synthetic.mosaics(DATA, reverse=True),
    "mosaic with echoes": mosaics_of_two_echoes,
    "mosaic with a corrected copy and phase": lambda: [
        *synthetic.mosaics(OTHER, series=6, ImageType=["ORIGINAL", "PRIMARY", "P", "MOSAIC"]),
        *synthetic.mosaics(OTHER, series=7, ImageType=["ORIGINAL", "PRIMARY", "MOCO", "MOSAIC"]),
        *synthetic.mosaics(DATA),
    ],
    "XA enhanced that says mosaic": lambda: synthetic.xa_enhanced(
        DATA, ImageType=["ORIGINAL", "PRIMARY", "FMRI", "MOSAIC"]
    ),
    "XA enhanced with no echo number": lambda: [
        *synthetic.xa_enhanced(OTHER, echo=2),
        *synthetic.xa_enhanced(DATA),
    ],
    "XA slices, new number and UID": xa_slices,
    "XA slices, new UID": lambda: xa_slices(number=lambda t: 7001),
    "XA slices, no private tags": lambda: xa_slices(with_protocol=False),
    "GE, images in a volume": lambda: synthetic.ge(DATA, ImagesInAcquisition=SLICES),
    "GE, images in the run": lambda: synthetic.ge(DATA, ImagesInAcquisition=SLICES * VOLUMES),
    "Philips slices": philips_slices,
    "Philips enhanced": philips_enhanced,
    "UIH grid": lambda: synthetic.grids(DATA),
    "Canon": canon,
    "slices by acquisition": by_acquisition,
    "enhanced volumes": enhanced_volumes,
    "enhanced volumes that all count from 1": lambda: enhanced_volumes(lambda t: 0),
    "enhanced with no temporal index": enhanced_without_time,
}


def live(contents):
    problems = []
    assembler, volumes = Assembler(problems.append), []
    for content in contents:
        assembler.add(read_dicom(content).parts)
        volumes += [gathered.volume() for gathered in assembler.release()]
    return volumes + [gathered.volume() for gathered in assembler.release(now=2)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_same_run_offline_and_live_in_any_order(tmp_path, layout):
    contents = [path.read_bytes() for path in write(tmp_path, LAYOUTS[layout]())]
    export = read_export(tmp_path)
    assert_run(export.volumes(), DATA)
    assert export.tr == 1.5
    assert_run(live(contents), DATA)
    for seed in range(20):
        assert_run(live(random.Random(seed).sample(contents * 2, 2 * len(contents))), DATA)


@pytest.mark.parametrize("layout", ["mosaic", "Philips enhanced", "UIH grid", "Philips slices"])
@pytest.mark.parametrize("form", ["implicit", "big-endian", "RLE", "undefined lengths", "bare"])
def test_the_encoding_does_not_matter(layout, form):
    contents = []
    for one in LAYOUTS[layout]():
        if form == "big-endian":
            one.PixelData = np.frombuffer(one.PixelData, "<u2").byteswap().tobytes()
            content = encoded(one, uid.ExplicitVRBigEndian)
        elif form == "RLE":
            encoded(one)
            one.compress(uid.RLELossless)
            content = encoded(one)
        elif form == "undefined lengths":
            for element in one.iterall():
                if element.VR == "SQ":
                    element.is_undefined_length = True
                    for item in element.value:
                        item.is_undefined_length_sequence_item = True
            content = encoded(one, uid.ImplicitVRLittleEndian)
        else:
            content = encoded(one, uid.ImplicitVRLittleEndian)
        contents.append(content[132:] if form == "bare" else content)
    assert_run(live(contents), DATA)


def test_slices_that_run_through_time_first_with_no_counter(tmp_path):
    def describe(one, t, k):
        one.InstanceNumber = k * VOLUMES + t + 1

    write(tmp_path, synthetic.slices(DATA, "Other", describe))
    assert_run(read_export(tmp_path).volumes(), DATA)


def test_ge_instances_that_also_count_phase_images(tmp_path):
    files = []
    for pair in zip(synthetic.ge(DATA), synthetic.ge(OTHER), strict=True):
        for component, one in enumerate(pair):
            one.InstanceNumber = len(files) + 1
            files.append(private(one, 0x43, "GEMS_PARM_01", 0x102F, "SS", component))
    assert_run(live(path.read_bytes() for path in write(tmp_path, files)), DATA)
    assert_run(read_export(tmp_path).volumes(), DATA)


def test_ge_group_delay_is_part_of_the_tr():
    files = [private(one, 0x43, "GEMS_PARM_01", 0x107C, "FL", 0.055) for one in synthetic.ge(DATA)]
    assert live(map(encoded, files))[0].tr == 1.555


def test_an_icon_and_references_do_not_shadow_the_image():
    files = synthetic.mosaics(DATA)
    for number, one in enumerate(files):
        one.ReferencedSeriesSequence = [synthetic.dataset(SeriesInstanceUID=f"1.9.{number}")]
        one.IconImageSequence = [synthetic.image(np.ones((4, 4)), "Other")]
        one["IconImageSequence"].is_undefined_length = True
        one.IconImageSequence[0].is_undefined_length_sequence_item = True
    assert_run(live(map(encoded, files)), DATA)


@pytest.mark.parametrize("signed", [0, 1])
def test_unused_high_bits_are_ignored(signed):
    values = DATA.astype("i2") - 2000 * signed
    stored = values.view("u2") & 0x0FFF | 0x5000
    files = synthetic.ge(stored, BitsStored=12, PixelRepresentation=signed)
    assert_run(live(map(encoded, files)), values)


def test_an_aborted_xa_volume_is_dropped(tmp_path):
    files = synthetic.xa_enhanced(DATA)[:3] + synthetic.xa_enhanced(DATA, kept_slices=3)[3:]
    contents = [path.read_bytes() for path in write(tmp_path, files)]
    assert_run(read_export(tmp_path).volumes(), DATA[..., :3])
    assert_run(live(contents), DATA[..., :3])
    assert_run(live(contents[::-1]), DATA[..., :3])


def test_a_corrected_copy_stands_in_only_when_no_original_comes():
    files = synthetic.mosaics(DATA, series=6, SeriesDescription="MoCoSeries")
    assembler = Assembler([].append)
    assembler.add(part for one in files for part in read_dicom(encoded(one)).parts)
    assert not assembler.release(now=4)
    assert_run([gathered.volume() for gathered in assembler.release(now=5)], DATA)
    assembler.add(read_dicom(encoded(synthetic.mosaics(OTHER)[0])).parts, now=6)
    assert not assembler.release(now=6)


def test_filtered_and_derived_copies_do_not_interrupt_the_run():
    def copy(series, *words):
        return synthetic.mosaics(OTHER, series=series, ImageType=[*words, "MOSAIC"])

    filtered, derived = copy(6, "ORIGINAL", "PRIMARY", "M", "NORM"), copy(9, "DERIVED", "PRIMARY")
    per_tr = zip(synthetic.mosaics(DATA), filtered, derived, strict=True)
    assert_run(live(encoded(one) for files in per_tr for one in files), DATA)


def without(keyword):
    one = synthetic.mosaics(DATA)[0]
    del one[keyword]
    return encoded(one)


def jpeg_lossless():
    one = synthetic.mosaics(DATA)[0]
    encoded(one)
    one.compress(uid.RLELossless)
    one.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
    return encoded(one)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a", lambda: without(0x00291010), "Siemens mosaic with no slice count"),
        ("a", lambda: without("ImagePositionPatient"), "no image position"),
        ("a", jpeg_lossless, "JPEG Lossless"),
        (
            "a",
            lambda: encoded(synthetic.ge(DATA)[0], uid.DeflatedExplicitVRLittleEndian),
            "deflated DICOM",
        ),
        ("a", lambda: encoded(synthetic.ge(DATA)[0])[:-10], "cut short"),
        ("run+orig.BRIK", lambda: b"", "AFNI BRIK"),
        ("2dseq", lambda: b"", "Bruker"),
    ],
)
def test_an_unsupported_file_is_named_by_its_format(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content())
    with pytest.raises(InputError, match=message):
        read_export(tmp_path)


def test_two_images_for_one_slot_are_not_guessed_between(tmp_path):
    write(tmp_path, synthetic.ge(DATA) + synthetic.ge(OTHER))
    with pytest.raises(InputError, match="different images with the same series"):
        read_export(tmp_path)


def test_uneven_slices_are_refused(tmp_path):
    files = synthetic.ge(DATA)
    for one in files[::SLICES]:
        one.ImagePositionPatient = synthetic.position(-1)
    write(tmp_path, files)
    with pytest.raises(InputError, match="not evenly spaced"):
        read_export(tmp_path)
