import subprocess
import sys

from replay.recording import Recording
from streams.client import Client
from streams.messages import Volume
from tests.support.scanner import NAME, assert_run, mosaics, voxels, write
from tests.support.service import ServeProcess, read_until, serving

DATA = voxels(6)


def quality_of(index):
    return lambda output: output["type"] == "quality" and output["index"] == index


def recorded_volumes(path):
    with Recording(path) as recording:
        return [message for *_, message in recording.inputs() if isinstance(message, Volume)]


def test_watch_sends_volumes_to_a_service_and_no_name(tmp_path):
    export = tmp_path / "export" / NAME
    with serving(record=tmp_path / "record") as service, Client(service.address) as client:
        options = ["--address", service.address, "--dummy-volumes", "2"]
        command = [sys.executable, "-m", "rtdecode", "watch", export, *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as watch:
            try:
                said = watch.stdout.readline() + watch.stdout.readline()
                write(export, mosaics(DATA), NAME)
                read_until(client, quality_of(3))
            finally:
                watch.kill()
            said += watch.stdout.read()
    assert_run(recorded_volumes(service.recording), DATA[..., 2:])
    assert b"export folder is missing" in said
    assert b"Plantedname" not in said + service.recording.read_bytes()


def test_a_killed_service_gets_the_volumes_written_while_it_was_down(tmp_path):
    export, files = tmp_path / "export", mosaics(DATA)
    write(export, mosaics(voxels(seed=1), series=4), "earlier")
    with (
        ServeProcess(tmp_path, "--watch", export) as service,
        Client(service.address, history=True) as client,
    ):
        write(export, files[:3], "before")
        read_until(client, quality_of(2))
        service.kill()
        write(export, files[3:], "during")
        service.start()
        read_until(client, quality_of(5))
    (recording,) = service.recordings()
    assert_run(recorded_volumes(recording), DATA)
