"""simulate, fit, decode, evaluate and demo, as a user runs them."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

import rtdecode
from replay.bids import find_runs
from tests.support.core import cohort, held_out, model


def run(*arguments, code=0):
    command = [sys.executable, "-m", "rtdecode", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stderr
    return done


def test_decode_writes_the_table_and_never_reads_labels(tmp_path):
    stored = held_out()
    run(
        "fit",
        *cohort()[1][1:3],
        "--config",
        "memory-game",
        "--subject",
        "sub-01",
        "--out",
        tmp_path / "m",
    )
    rows = [line.split("\t") for line in stored.events_path.read_text().splitlines()]
    hidden = rows[0].index("trial_type")
    (tmp_path / "e.tsv").write_text("\n".join("\t".join(np.delete(row, hidden)) for row in rows))
    common = "decode", stored.bold_path, "--model", tmp_path / "m", "--out"
    run(*common, tmp_path / "with.tsv")
    run(*common, tmp_path / "without.tsv", "--events", tmp_path / "e.tsv")
    header, *decoded = [
        line.split("\t") for line in (tmp_path / "with.tsv").read_text().splitlines()
    ]
    assert header == ["onset", "duration", "live", "smoothed", "offline", "confidence"]
    assert np.mean([a[3] == b[hidden] for a, b in zip(decoded, rows[1:], strict=True)]) > 0.65
    assert (tmp_path / "with.tsv").read_text() == (tmp_path / "without.tsv").read_text()


def test_evaluate_prints_tables_or_only_json():
    common = (
        "evaluate",
        cohort()[0],
        "--config",
        "memory-game-paper",
        "--set",
        "evaluate.leave_out=run",
        "--jobs",
        1,
    )
    result, text = json.loads(run(*common, "--json").stdout), run(*common).stdout
    assert result["steps"] == sum(len(r.events(True)) for r in find_runs(cohort()[0]))
    assert list(result["accuracy"]) == ["provisional", "live", "smoothed", "offline"]
    for expected in (
        f"{result['accuracy']['smoothed']:.1%}",
        "clicks alone",
        "uninformed HMM",
        "Confusion",
        "State exactly",
    ):
        assert expected in text


def test_mistakes_get_one_line_and_destroy_nothing(tmp_path, data):
    model().save(tmp_path / "m")
    stored, haxby = held_out(), next((data / "haxby").rglob("*_bold.nii.gz"))
    before = stored.events_path.read_text()
    for arguments, words in [
        (("decode", haxby, "--model", tmp_path / "m", "--out", tmp_path / "o"), "TR of 2.5 s"),
        (("decode", stored.bold_path, "--model", haxby, "--out", tmp_path / "o"), "not a model"),
        (
            ("decode", stored.bold_path, "--model", tmp_path / "m", "--out", stored.events_path),
            "not a table from decode",
        ),
        (("fit", data / "haxby", "--config", "memory-game", "--out", tmp_path / "o"), "scissors"),
        (("fit", cohort()[0], "--out", stored.events_path), "is not a model"),
        (("simulate", cohort()[0]), "not empty"),
    ]:
        last = run(*arguments, code=1).stderr.splitlines()[-1]
        assert last.startswith("Error: ")
        assert words in last
    assert stored.events_path.read_text() == before
    assert not (tmp_path / "o").exists()


def test_the_simulator_is_seeded_and_has_the_papers_statistics(tmp_path):
    run("simulate", tmp_path / "a", "--subjects", 18, "--runs", 3, "--regions", "--seed", 2)
    (again,) = rtdecode.simulate(tmp_path / "b", 1, 2, runs=1, whole_brain=False)
    runs = find_runs(tmp_path / "a")
    assert np.array_equal(list(runs[0].volumes()), list(find_runs(again.parent)[0].volumes()))
    events = [r.events(labels=True) for r in runs]
    label, duration = (
        np.concatenate([getattr(e, name) for e in events]) for name in ("label", "duration")
    )
    assert len(label) / (3 * 2 * len(runs)) == pytest.approx(16.9, abs=1.5)
    for ending, seconds in [("_first", 6.33), ("_return", 2.05), ("nonmatch", 1.12)]:
        assert duration[np.char.endswith(label, ending)].mean() == pytest.approx(seconds, rel=0.2)


def test_the_demo_shows_states_and_ends_with_its_accuracy():
    lines = run("demo", "--speed", 0).stdout.splitlines()
    assert any("Monitor at http://127.0.0.1" in line for line in lines)
    assert sum(" state " in line for line in lines) > 50
    assert int(re.search(r"synthetic steps: .*smoothed (\d+)%", lines[-1])[1]) > 70


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from rtdecode import Client", {"numpy", "msgspec", "typer"}),
        ("import rtdecode.cli; rtdecode.cli.build_app()", {"numpy", "numba", "aiohttp"}),
        ("import rtdecode.service, rtdecode.monitor", {"sklearn", "pandas", "matplotlib"}),
    ],
)
def test_light_paths_import_nothing_heavy(code, unwanted):
    script = f"{code}\nimport sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not unwanted & set(loaded)
