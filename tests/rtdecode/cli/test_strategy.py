import csv
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster
from playwright.sync_api import Error as BrowserError
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from rtdecode import strategy
from rtdecode.cli import build_app
from rtdecode.strategy.table import write_choices
from rtdecode.strategy.trials import MISSED
from tests.support.strategy import random_trials


def run(*arguments, code=0):
    result = CliRunner().invoke(build_app(("strategy",)), ["strategy", *map(str, arguments)])
    assert result.exit_code == code, result.output + repr(result.exception)
    return result.output


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "choices.tsv"
    run(
        "simulate",
        path,
        "--model",
        "SPK-R-B-NL",
        "--subjects",
        3,
        "--trials",
        120,
        "--set",
        "kappa_r=6",
    )
    return path


def test_simulate_then_fit(table, tmp_path):
    assert {row["kappa_r"] for row in rows(tmp_path / "choices_parameters.tsv")} == {"6.0"}
    assert "Models: 34" in run("fit", table, "--out", tmp_path, "--jobs", 1)
    fits, comparison = rows(tmp_path / "fits.tsv"), rows(tmp_path / "comparison.tsv")
    assert list(fits[0])[:6] == ["subject", "model", "nll", "bic", "accuracy", "alpha_s"]
    assert list(comparison[0]) == ["model", "frequency", "exceedance", "protected_exceedance"]
    assert (len(fits), len(comparison)) == (3 * 34, 34)
    chance = {row["subject"]: float(row["accuracy"]) for row in fits if row["model"] == "BiasOnly"}
    for row in fits:
        gain = float(row["accuracy"]) - chance[row["subject"]]
        assert float(row["accuracy_above_bias"]) == pytest.approx(gain, abs=1e-9)
        bias = np.array([float(row[f"bias_{option}"]) for option in ("red", "green", "blue")])
        assert float(row["entropy_bits"]) == pytest.approx(-bias @ np.log2(bias))
    family = {row["model"]: float(row["frequency"]) for row in comparison if "-" in row["model"]}
    for row in rows(tmp_path / "factors.tsv"):
        share = sum(value for name, value in family.items() if row["level"] in name.split("-"))
        assert float(row["frequency"]) == pytest.approx(share / sum(family.values()))


def test_cores_and_a_dask_cluster_give_the_same_tables(table, tmp_path):
    run("fit", table, "--out", tmp_path / "one", "--jobs", 1)
    command = [sys.executable, "-m", "rtdecode", "strategy", "fit", table]
    subprocess.run([*command, "--out", tmp_path / "two", "--jobs", "2"], check=True)
    with LocalCluster(
        n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"
    ) as cluster:
        address = cluster.scheduler_address
        run("fit", table, "--out", tmp_path / "dask", "--scheduler", address)
        assert cluster.scheduler.n_tasks > 0
    for name in ("fits.tsv", "comparison.tsv", "factors.tsv"):
        assert len({(tmp_path / way / name).read_text() for way in ("one", "two", "dask")}) == 1


@pytest.mark.parametrize(
    ("name", "people", "models", "note"),
    [("gagne2020", 85, 34, "skipped: 90"), ("zorowitz2023", 406, 9, "only 9 of the 34 models")],
)
def test_real_tables(data, tmp_path, name, people, models, note):
    assert note in run("fit", data / "choices" / f"{name}.tsv", "--out", tmp_path, "--jobs", 1)
    assert note in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (
        np.isfinite([float(row["bic"]) for row in rows(tmp_path / "fits.tsv")]).sum()
        == people * models
    )
    assert rows(tmp_path / "comparison.tsv")[0]["model"] == "SPK-R-NB-NL"


def test_notes_name_who_was_left_out_and_what_looks_wrong():
    usual, silent = random_trials(2, 100), random_trials(2, 4)
    usual.choices[:] = np.arange(100) == 0
    silent.choices[:] = MISSED
    analysis = strategy.fit({"ann": usual, "bo": silent})
    assert list(analysis.fits) == ["ann"]
    assert re.search(
        r"skipped: 4.*no trial: bo.*'b' was chosen on only 1 ", " ".join(analysis.notes)
    )


def test_labels_stay_text_in_the_report_and_the_tables(tmp_path, missing):
    labels = ["<b id=x>bold</b>", "=1+1", r"$\frac{$", "被験者"]
    trials = random_trials(2, 12)._replace(options=("<i id=y>", "$5 & $10"))
    write_choices(tmp_path / "choices.tsv", dict.fromkeys(labels, trials))
    run("fit", tmp_path / "choices.tsv", "--out", tmp_path, "--jobs", 1)
    assert "'=1+1" in {row["subject"] for row in rows(tmp_path / "fits.tsv")}
    with sync_playwright() as playwright:
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        except BrowserError:
            missing("Chromium is not installed")
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert all(label in page.inner_text("body") for label in (*labels, *trials.options))
        assert page.locator("#x, #y").count() == 0
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3
        assert [url for url in requests if not url.startswith("data:")] == [page.url]


def test_mistakes_get_one_clear_message(table, tmp_path):
    assert "a=b" in run("fit", table, "--out", tmp_path, "--column", "choice", code=2)
    assert "fast" in run("simulate", table, "--set", "alpha_r=fast", code=2)
    table.write_text("subject\ttrial\tchoice\toutcome\n1\t1\ta\t1\n1\t2\tb\t7\n")
    command = [sys.executable, "-m", "rtdecode", "strategy", "fit", table, "--out", tmp_path / "no"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert re.fullmatch(r"Error: choices.tsv, line 3: outcome is 7.*\n", result.stderr)
    assert not (tmp_path / "no").exists()


def test_the_manuals_first_commands_and_python_example(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[3] / "docs" / "strategy.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    simulate, fit = re.search(r"```sh\n(.*?)```", manual, re.DOTALL)[1].splitlines()
    run(*shlex.split(simulate)[2:], "--subjects", 2, "--trials", 50)
    run(*shlex.split(fit)[2:], "--jobs", 1)
    exec(re.search(r"## Python\s+```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert (tmp_path / "results" / "report.html").exists()
