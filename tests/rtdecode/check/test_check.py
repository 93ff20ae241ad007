import os
import shutil
import socket
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from replay.bids import write_run
from rtdecode.check import check, sample
from rtdecode.check.computer import check_keys
from rtdecode.check.trial import judge_time
from rtdecode.monitor import WebSettings
from rtdecode.service import ServiceSettings
from streams import keys
from streams.messages import Volume
from streams.scanner import ExportWriter
from tests.support.service import rehearsal


@pytest.fixture
def model(tmp_path):
    rehearsal().model.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def found(tmp_path):
    def run(model=None, sample=None, web_port=0, **settings):
        settings = ServiceSettings(**{"port": 0, "record": tmp_path / "recordings", **settings})
        findings = check(model, settings, WebSettings(port=web_port), sample)
        return {subject: f"{grade}: {text}" for subject, grade, text in findings}

    return run


def volumes():
    return [message for message in rehearsal().messages if isinstance(message, Volume)][:6]


def export(folder, **changes):
    writer = ExportWriter(folder)
    for volume in volumes():
        writer.write(replace(volume, **changes))
    return folder


def test_a_good_set_up_passes_and_nothing_is_written(found, model, tmp_path):
    watched = export(tmp_path / "export", tr=9.0, series="earlier")
    for path in watched.rglob("*"):
        os.utime(path, (1, 1))
    export(watched)
    before = sorted(tmp_path.rglob("*"))
    findings = found(model, watch=watched)
    assert len(findings) == 10
    assert [name for name, text in findings.items() if not text.startswith("ok")] in (
        [],
        ["Time per volume"],
    )
    assert sorted(tmp_path.rglob("*")) == before


def test_another_tr_fails_with_both_values(found, model, tmp_path):
    data = np.stack([volume.data for volume in volumes()], axis=-1)
    write_run(tmp_path / "bids", "01", "t", 1, data, np.array(volumes()[0].affine), 2.0, None)
    findings = found(model, next(tmp_path.glob("bids/**/*_bold.nii*")))
    assert findings["TR"].startswith(
        "FAIL: The sample's is 2 s and the model's is 1.5 s. Scan with"
    )
    assert findings["Geometry"].startswith("ok")


@pytest.mark.parametrize("data", [np.arange(24.0).reshape(4, 6, 1), None], ids=["shape", "blank"])
def test_volumes_that_the_service_could_not_use_fail(found, model, tmp_path, data):
    data = np.zeros_like(volumes()[0].data) if data is None else data
    findings = found(model, export(tmp_path / "sample", data=data))
    assert findings["Geometry"].startswith("FAIL")
    assert findings["Time per volume"].startswith("skip")


def test_with_no_sample_it_says_what_is_unchecked(found, model, tmp_path):
    (tmp_path / "export").mkdir()
    findings = found(model, watch=tmp_path / "export")
    assert findings["Sample"].startswith("warn: Geometry and TR are unchecked")
    assert "Geometry" not in findings
    assert "template" in findings["Time per volume"]


def test_real_dicom_is_checked_without_a_model(found, data):
    findings = found(watch=next((data / "scanner").rglob("*.dcm")).parent)
    assert findings["Sample"].startswith("ok: The newest series")
    assert findings["Geometry"].startswith("ok")


def test_every_fault_is_reported_with_its_fix(found, tmp_path):
    (tmp_path / "model").write_text("not a model")
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as other,
    ):
        findings = found(
            tmp_path / "model",
            tmp_path / "absent.nii",
            watch=tmp_path / "share",
            port=one.getsockname()[1],
            web_port=other.getsockname()[1],
            keys=tmp_path / "keys",
            record=tmp_path / "model" / "recordings",
        )
    fixes = [
        "fit it anew",
        "Mount the share",
        "--sample",
        "another --port",
        "another --web-port",
        "rtdecode keys",
        "--record",
    ]
    for text, fix in zip(findings.values(), fixes, strict=True):
        assert text.startswith("FAIL")
        assert fix in text


def test_a_dead_share_does_not_hang_it(found, tmp_path, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(sample, "LISTING_SECONDS", 0.01)
    monkeypatch.setattr(sample, "_list_newest", lambda *_: released.wait())
    assert "Reconnect the share" in found(watch=tmp_path / "share")["Export folder"]
    released.set()


@pytest.mark.parametrize(("free", "grade"), [(1e9, "FAIL"), (1e10, "warn"), (1e11, "ok")])
def test_disk_space_is_judged_in_hours(found, monkeypatch, free, grade):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    assert found()["Disk"].startswith(grade)


@pytest.mark.parametrize(
    ("days", "hosts", "start"),
    [(825, ["192.0.2.1"], "ok"), (825, [], "warn"), (10, ["192.0.2.1"], "warn"), (0, [], "FAIL")],
)
def test_the_certificate_is_checked(tmp_path, monkeypatch, days, hosts, start):
    monkeypatch.setattr(keys, "CERTIFICATE_DAYS", days)
    keys.issue(tmp_path, ["task"], hosts)
    assert (
        check_keys(ServiceSettings(host="192.0.2.1", keys=tmp_path), WebSettings()).grade == start
    )
    assert check_keys(ServiceSettings(host="192.0.2.1"), WebSettings()).grade == "FAIL"


@pytest.mark.parametrize(
    ("seconds", "grade"), [([0.1, 0.4], "ok"), ([0.1, 0.6], "warn"), ([1.1], "FAIL")]
)
def test_time_is_judged_against_the_tr(seconds, grade):
    assert judge_time(seconds, 1.0, sample.Sample("", [], np.eye(4), 1.0)).grade == grade


def test_the_command_ends_non_zero_only_on_a_failure(tmp_path):
    for options, code, last in (
        ([], 0, "Ready"),
        (["--watch", "absent"], 1, "Not ready: 1 failed."),
    ):
        command = [sys.executable, "-m", "rtdecode", "check", "--port", "0", *options]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (code, "")
        assert done.stdout.splitlines()[-1].startswith(last)
