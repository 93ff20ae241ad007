import numpy as np
import pytest

from benchmarks.moved_heads import read_run
from rtdecode.preprocess import PreprocessSettings, RunPreprocessor, build_space, reduce_run
from rtdecode.preprocess.quality import framewise_displacement

SETTINGS = PreprocessSettings()


def series(regions=200, volumes=80):
    rng = np.random.default_rng(0)
    return rng.uniform(600, 1000, (regions, 1, 1)) + rng.normal(0, 4, (volumes, regions, 1, 1))


def scans(volumes):
    run = RunPreprocessor(None, SETTINGS, volumes[0], None)
    return [run.process(volume) for volume in volumes]


def spikes(volumes):
    return [index for index, scan in enumerate(scans(volumes)) if scan.spike]


def test_framewise_displacement_turns_degrees_into_arcs():
    moved = framewise_displacement([1, -1, 0, 0, 0, np.degrees(0.01)], [0, 0, 0.5, 0, 0, 0])
    assert moved == pytest.approx(3.0)


def test_dvars_is_the_change_in_percent():
    volume = series()[0]
    assert scans([volume, volume * 1.02])[1].dvars == pytest.approx(2)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_a_spike_is_flagged_at_any_scale_and_the_return_from_it_is_not(scale):
    volumes = series()
    volumes[30, :20] *= 1.08
    assert spikes(volumes * scale) == [30]
    assert scans(volumes * scale)[30].weight < 0.2


def test_a_spike_among_the_first_volumes_is_flagged():
    volumes = series()
    volumes[2] *= 1.04
    assert spikes(volumes) == [2]


def test_a_worse_spike_counts_for_less():
    volumes = series()
    volumes[[20, 40, 60]] *= np.reshape([1.016, 1.022, 1.5], (3, 1, 1, 1))
    mild, bad, gross = (scans(volumes)[index].weight for index in (20, 40, 60))
    assert 1 > mild > bad > gross == 0


def test_two_equally_spoiled_volumes_do_not_vouch_for_each_other():
    volumes = series()
    volumes[30:32] *= 1.1
    assert spikes(volumes) == [30, 31]


@pytest.mark.parametrize("start", [0, 30])
def test_a_stuck_source_counts_for_nothing_and_is_named_until_it_recovers(start):
    volumes = series()
    volumes[start + 1 : start + 6] = volumes[start]
    run, weights, problems = RunPreprocessor(None, SETTINGS, volumes[0], None), [], []
    for volume in volumes:
        weights.append(run.process(volume).weight)
        problems.append(run.problem)
    assert weights[start + 1 : start + 8] == [0, 0, 0, 0, 0, 1, 1]
    assert np.flatnonzero([bool(p) for p in problems]).tolist() == [start + i for i in (3, 4, 5)]
    assert "same image" in problems[start + 3]


def test_a_few_whole_numbers_may_repeat():
    volumes = series(regions=2).round()
    volumes[31] = volumes[30]
    assert scans(volumes)[31].weight == 1


def test_a_lasting_change_becomes_the_new_normal():
    volumes = series()
    volumes[30:] *= 1.1
    assert spikes(volumes) == [30, 31]


def test_a_lasting_rise_in_noise_becomes_the_new_normal():
    volumes = series(volumes=160)
    volumes[60:] += np.random.default_rng(1).normal(0, 20, volumes[60:].shape)
    assert 60 in spikes(volumes)
    assert max(spikes(volumes)) < 100


@pytest.mark.parametrize("regions", [1, 3, 10])
def test_noise_in_a_few_regions_is_rarely_a_spike(regions):
    assert len(spikes(series(regions, 1000))) < 30


def test_centred_series_settle_after_a_few_volumes():
    volumes = np.random.default_rng(0).normal(size=(40, 200, 1, 1))
    assert all(scan.weight == 1 for scan in scans(volumes)[6:])


def test_later_volumes_change_no_earlier_verdict():
    volumes = series()
    volumes[[10, 50]] *= 1.03
    assert [scan[1:] for scan in scans(volumes[:30])] == [scan[1:] for scan in scans(volumes)[:30]]


@pytest.mark.parametrize("name", ["haxby", "attention"])
def test_real_task_responses_are_not_spikes(data, name):
    weights = []
    for path in sorted((data / name).rglob("*_bold.nii*")):
        volumes, affine = read_run(path)
        space = build_space(volumes[0], affine, SETTINGS)
        weights.extend(reduce_run(space, SETTINGS, volumes, affine)[1][1:])
    assert np.mean(np.array(weights) < 1) < 0.01


def test_the_cohorts_spikes_are_found(data):
    found = 0
    for path in sorted((data / "memory-cohort").rglob("*_bold.nii*"))[:7]:
        volumes = np.array(read_run(path)[0], dtype=float)
        # With hindsight, a spike is far from both of its neighbours.
        steps = np.diff(volumes, axis=0).std(axis=(1, 2, 3))
        expected = 1 + np.flatnonzero(np.minimum(steps[1:], steps[:-1]) > 2 * np.median(steps))
        flagged = spikes(volumes)
        assert flagged == expected.tolist()
        found += len(flagged)
    assert found > 0
