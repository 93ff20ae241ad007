"""That cross-validation is honest, and is what a user gets from fit and decode."""

import numpy as np
import pytest
from distributed import LocalCluster

import rtdecode
from replay.bids import find_runs, open_run
from rtdecode.config import load_config
from rtdecode.training.cohort import Cohort
from rtdecode.training.data import load
from rtdecode.training.fit import fit_model
from tests.support.core import cohort

BY_RUN = ["evaluate.leave_out=run"]


@pytest.mark.parametrize("config", ["memory-game", "memory-game-paper"])
def test_evaluate_equals_fitting_and_decoding_each_run(config):
    bolds, hits = cohort()[1][:3], []
    for bold in bolds:
        model = rtdecode.fit([other for other in bolds if other != bold], config)
        pairs = zip(rtdecode.decode(bold, model), open_run(bold).events(True).label, strict=True)
        hits += [[label == true for label in step[2:5]] for step, true in pairs]
    accuracy = rtdecode.evaluate(bolds, config, overrides=BY_RUN, jobs=1).accuracy
    assert [accuracy[s] for s in ("live", "smoothed", "offline")] == np.mean(hits, axis=0).tolist()


@pytest.mark.parametrize("config", ["memory-game", "memory-game-paper"])
def test_a_held_out_episode_leaves_no_trace_in_its_model(config):
    setup, runs = load(find_runs(cohort()[0] / "sub-01"), load_config(config))
    steps = runs[0].episodes()[0]

    def fitted():
        return fit_model(setup, Cohort(setup, [runs[0].without(steps), *runs[1:]]).plan("01"))

    before = fitted().digest
    during = (runs[0].times > runs[0].onset[steps][0]) & (
        runs[0].times < runs[0].end[steps][-1] + 12
    )
    runs[0].regions[during] *= 1.05
    runs[0].looks[steps] = runs[0].looks[steps][::-1]
    assert fitted().digest == before


@pytest.mark.parametrize("control", ["shuffled-labels", "noise", "noise-when-decoding"])
def test_spoiled_imaging_leaves_the_accuracy_of_clicks_alone(control):
    result = rtdecode.evaluate(
        cohort()[0], "memory-game", overrides=BY_RUN, control=control, jobs=1
    )
    for stage, accuracy in result.accuracy.items():
        assert accuracy == pytest.approx(result.clicks_only[stage], abs=0.02)


def test_a_new_person_is_decoded_better_than_by_the_papers_method(data):
    people = sorted((data / "memory-cohort").glob("sub-*"))[:6]
    best, papers = (
        rtdecode.evaluate(people, config, overrides=["evaluate.leave_out=person"]).accuracy
        for config in ("memory-game", "memory-game-paper")
    )
    assert best["smoothed"] >= papers["smoothed"] + 0.05


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_a_dask_cluster_gives_the_same_results_as_one_process():
    arguments = {"source": cohort()[0], "config": "memory-game", "overrides": BY_RUN}
    alone = rtdecode.evaluate(**arguments, jobs=1)
    model = rtdecode.fit(**arguments, jobs=1)
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        shared = rtdecode.evaluate(**arguments, scheduler=cluster.scheduler_address)
        other = rtdecode.fit(**arguments, scheduler=cluster.scheduler_address)
        assert len(cluster.scheduler.task_prefixes) > 0
    np.testing.assert_array_equal(shared.answers["category"], alone.answers["category"])
    np.testing.assert_allclose(shared.answers["confidence"], alone.answers["confidence"], atol=1e-6)
    np.testing.assert_allclose(
        other.imaging.category_weights(), model.imaging.category_weights(), atol=1e-6
    )
