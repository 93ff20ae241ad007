"""The accuracy that the manual promises. The cohort is synthetic; haxby and attention are real."""

import pytest

import rtdecode

PAPERS_METHOD = {
    "uninformed HMM": (39.0, 4),
    "transitions + timing": (56.0, 2),
    "imaging": (73.5, 2),
    "timing + imaging, no HMM": (74.0, 2),
    "transitions + timing + imaging": (81.3, 2),
    "all training data": (52.7, 2),
    "other people only": (45.5, 2),
    "own data only": (49.5, 2),
}


def test_the_papers_method_matches_an_independent_implementation(data):
    result = rtdecode.evaluate(data / "memory-cohort", "memory-game-paper")
    assert result.steps == 12_792
    for name, (percent, within) in PAPERS_METHOD.items():
        assert 100 * (result.sources | result.single_scan)[name] == pytest.approx(
            percent, abs=within
        )
    assert result.accuracy["offline"] == result.sources["transitions + timing + imaging"]


def test_the_best_method_on_the_cohort(data):
    result = rtdecode.evaluate(data / "memory-cohort", "memory-game")
    assert result.accuracy["live"] >= 0.85
    assert result.accuracy["smoothed"] >= 0.87
    assert result.accuracy["offline"] >= 0.907
    assert result.accuracy["provisional"] >= result.clicks_only["provisional"] + 0.08
    assert max(result.calibration_error.values()) <= 0.03


@pytest.mark.parametrize(
    ("folder", "config", "overrides", "steps", "least"),
    [
        ("haxby", "generic", [], 96, {"smoothed": 0.90}),
        ("haxby", "generic", ["task.once_per_episode=true"], 96, {"offline": 0.96}),
        ("haxby", "generic-scans", [], 1452, {"live": 0.85, "smoothed": 0.88}),
        ("attention", "generic", [], 123, {"smoothed": 0.84}),
    ],
)
def test_real_data(data, folder, config, overrides, steps, least):
    result = rtdecode.evaluate(data / folder, config, overrides=overrides)
    assert result.steps == steps
    assert all(result.accuracy[stage] >= share for stage, share in least.items()), result.accuracy
    if config == "generic-scans":
        assert result.rows("smoothed")["delay"].max() <= (1 + 4) * 2.5
