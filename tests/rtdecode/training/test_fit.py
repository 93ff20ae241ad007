import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import rtdecode
from replay.bids import open_run, write_run
from replay.events import Events
from rtdecode.evidence.shapes import delay_of, gamma_shape, step_responses
from rtdecode.training.lda import case_sums, fit_discriminant
from streams.errors import InputError
from tests.support.core import cohort, write_task


def trials(rng):
    return [rng.choice(list("abc"), 30).tolist()]


def test_the_discriminant_equals_scikit_learns_on_duplicated_cases():
    rng = np.random.default_rng(0)
    category, copies = rng.integers(3, size=400), rng.integers(1, 4, 400)
    signal = rng.normal(size=(400, 10)) @ rng.normal(size=(10, 10)) + np.eye(3, 10)[category]
    sums = case_sums(signal, np.eye(3)[category] * copies[:, None], np.ones(400), percent=False)
    peer = LinearDiscriminantAnalysis("lsqr").fit(signal.repeat(copies, 0), category.repeat(copies))
    ours = fit_discriminant(sums, 3, 0.0)
    np.testing.assert_allclose(ours.projection.T, peer.coef_, rtol=0.02, atol=0.01)
    np.testing.assert_allclose(ours.offset, peer.intercept_ - np.log(peer.priors_), rtol=0.02)


def test_a_region_with_many_outliers_is_left_out():
    rng = np.random.default_rng(0)
    signal, counts = rng.normal(size=(500, 4)), np.eye(2)[rng.integers(2, size=500)]
    signal[:10, 1], signal[:3, 2] = 12, 12
    lda = fit_discriminant(case_sums(signal, counts, np.ones(500), percent=True), 3, 0.0)
    assert lda.projection.any(axis=1).tolist() == [True, False, True, True]


@pytest.mark.parametrize("delay", [0, 3])
def test_fit_finds_the_lag_and_says_so(tmp_path, delay):
    write_task(tmp_path, trials, delay=delay, strength=0.25)
    lda = rtdecode.fit(tmp_path, overrides={"imaging.method": "lda"})
    assert lda.imaging.lag == delay
    assert f"a linear discriminant with a lag of {delay} scans" in lda.notes[0]
    shape = rtdecode.fit(tmp_path).imaging.models["response"].shape
    assert delay_of(shape) == pytest.approx(2.0 * delay, abs=1.1)


def test_fit_says_plainly_when_imaging_adds_nothing(tmp_path):
    write_task(tmp_path, trials, strength=0)
    model = rtdecode.fit(tmp_path)
    assert not model.imaging.models
    assert "Imaging adds nothing over clicks" in model.notes[0]


@pytest.mark.parametrize("config", ["generic", "generic-scans"])
@pytest.mark.parametrize("n_runs", [1, 2])
def test_one_or_two_runs_are_enough(tmp_path, config, n_runs):
    paths = write_task(tmp_path, trials, n_runs=n_runs + 1)
    decoded = rtdecode.decode(paths[0], rtdecode.fit(paths[1:], config))
    events = open_run(paths[0]).events(labels=True)
    said = {step.onset: step.smoothed for step in decoded}
    assert (
        np.mean([said[t] == name for t, name in zip(events.onset, events.label, strict=True)]) > 0.8
    )


def test_unlabelled_steps_are_allowed(tmp_path):
    paths = write_task(tmp_path, lambda rng: [rng.choice(["a", "b", ""], 30).tolist()])
    assert rtdecode.fit(paths).categories == ["a", "b"]
    labelled = sum(bool(name) for path in paths for name in open_run(path).events(True).label)
    assert rtdecode.evaluate(paths, jobs=1).steps == labelled


def test_an_unknown_subject_is_named_with_the_known_ones():
    with pytest.raises(InputError, match=r"subject 9\. The subjects: 01, 02, 03, 04"):
        rtdecode.fit(cohort()[0], "memory-game-paper", "9")


def test_demeaned_signals_decode_as_well_as_raw_ones(tmp_path):
    for number, path in enumerate(write_task(tmp_path / "raw", trials), 1):
        run = open_run(path)
        data = np.stack(list(run.volumes()), axis=-1) - 1000
        data[..., :2] = abs(data[..., :2])  # A run can begin above its mean everywhere.
        write_run(
            tmp_path / "demeaned", "01", "test", number, data, run.affine, 2.0, run.events(True)
        )
    assert not rtdecode.fit(tmp_path / "demeaned").percent
    assert rtdecode.evaluate(tmp_path / "demeaned", jobs=1).accuracy["smoothed"] > 0.95


@pytest.mark.parametrize("method", ["auto", "response"])
def test_fast_steps_in_a_fixed_order_give_no_false_confidence(tmp_path, method):
    rng = np.random.default_rng(0)
    patterns = rng.normal(0, 0.3, (4, 30))
    for number in range(1, 4):
        onset = 10 + np.cumsum(rng.uniform(0.6, 0.8, 200))
        category, times = (np.arange(200) + rng.integers(4)) % 4, np.arange(85) * 2.0 + 1
        signal = step_responses(times, onset, onset, gamma_shape(5, 2.2, 0.1)) @ patterns[category]
        data = (1000 + 50 * signal + rng.normal(0, 5, signal.shape)).T.reshape(6, 5, 1, -1)
        events = Events(onset, np.zeros(200), ["abcd"[c] for c in category], np.zeros(200, int))
        write_run(tmp_path, "01", "test", number, data, np.eye(4), 2.0, events)
    result = rtdecode.evaluate(tmp_path, overrides={"imaging.method": method}, jobs=1)
    assert result.rows("offline")["confidence"].mean() < result.accuracy["offline"] + 0.25
