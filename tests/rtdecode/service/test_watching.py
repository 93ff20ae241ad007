import numpy as np
import pytest

from replay.recording import Recording
from streams.client import Client
from streams.errors import InputError
from streams.messages import Volume
from streams.scanner import ExportWriter
from tests.support.scanner import NAME, mosaics, voxels, write
from tests.support.service import ServeProcess, free_port, read_until, serving


def test_watched_volumes_are_recorded_once_also_when_written_during_a_restart(tmp_path):
    export, port = tmp_path / "Doe^Jane", free_port()
    export.mkdir()
    scanner, rng = ExportWriter(export), np.random.default_rng(0)
    volumes = [
        Volume(index=index, series="1", tr=2.0, data=rng.integers(900, 999, (8, 8, 4), np.int16))
        for index in range(9)
    ]
    settings = {"port": port, "record": tmp_path, "watch": export, "dummy_volumes": 2}
    with Client(f"127.0.0.1:{port}") as client:
        with serving(**settings) as first:
            for volume in volumes[:5]:
                scanner.write(volume)
            read_until(client, lambda output: output.get("index") == 2)
        for volume in volumes[5:]:
            scanner.write(volume)
        with serving(**settings) as second:
            read_until(client, lambda output: output.get("index") == 6)
    assert first.recording == second.recording
    with Recording(second.recording) as recording:
        stored = [entry.message for entry in recording.inputs(types=("volume",))]
    assert sorted(volume.index for volume in stored) == list(range(7))
    for volume in stored:
        np.testing.assert_array_equal(volume.data, volumes[2 + volume.index].data)
    assert b"Jane" not in second.recording.read_bytes()


def test_a_name_in_a_dicom_header_or_path_is_in_nothing_that_the_service_writes(tmp_path):
    export, console = tmp_path / "export", tmp_path / "console"
    export.mkdir()
    console.mkdir()
    with ServeProcess(console, "--watch", export) as service, Client(service.address) as client:
        write(export / NAME, mosaics(voxels(volumes=4), SeriesDescription=NAME), prefix=NAME)
        told = read_until(client, lambda output: output.get("index") == 3)
    assert any(NAME.encode() in path.read_bytes() for path in (export / NAME).iterdir())
    written = [path.read_bytes() for path in console.rglob("*") if path.is_file()]
    assert len(written) >= 2  # the log and the recording
    for content in [*written, repr(told).encode()]:
        assert b"plantedname" not in content.lower()


def test_nothing_is_recorded_inside_the_export_folder(tmp_path):
    with (
        pytest.raises(InputError, match="inside the export folder"),
        serving(watch=tmp_path, record=tmp_path / "recordings"),
    ):
        pass
    assert not any(tmp_path.iterdir())
