import numpy as np
import pytest

from rtdecode import strategy
from rtdecode.strategy.decision import bias_probabilities
from rtdecode.strategy.likelihood import Likelihood
from rtdecode.strategy.models import MODELS
from rtdecode.strategy.tasks import EXPERIMENTS
from streams.errors import InputError


def schedule(experiment):
    return EXPERIMENTS[experiment].schedule(60_000, np.random.default_rng(0))


def changes(ranks):
    return np.flatnonzero(np.diff(ranks, axis=0).any(axis=1)) + 1


def test_experiment_1_swaps_an_easy_and_a_hard_rule():
    ranks, features, chances = schedule(1)
    assert set(np.diff(changes(ranks))) == set(range(30, 61))
    assert (ranks.sum(axis=1) == 1).all()
    large = features > 3
    assert [large[ranks == rank].mean() for rank in (0, 1)] == pytest.approx([0.9, 0.1], abs=0.01)
    assert chances[large].min() > 0.99
    assert chances.min() == 0.5


def test_experiment_2_has_the_papers_blocks_sizes_and_hit_rates():
    ranks, widths, chances = schedule(2)
    by_rank = [ranks == rank for rank in range(3)]
    assert [widths[at].mean() for at in by_rank] == pytest.approx([10.41, 6.88, 3.97], abs=0.04)
    assert [widths[at].std() for at in by_rank] == pytest.approx([3.00, 2.53, 2.37], abs=0.04)
    assert [chances[at].mean() for at in by_rank] == pytest.approx([0.6, 0.425, 0.25], abs=0.006)
    assert np.abs(np.diff(ranks, axis=0)).max() == 1
    gaps = np.diff(changes(ranks))
    assert set(gaps[gaps < 12]) == {6, 7, 8, 9}
    assert np.mean(gaps >= 12) == pytest.approx(0.2, abs=0.02)
    easiest = ranks.argmin(axis=1)
    assert np.count_nonzero(np.diff(easiest)) / len(gaps) == pytest.approx(0.5, abs=0.02)


def test_every_model_chooses_with_the_probabilities_of_its_likelihood():
    for seed, model in enumerate(MODELS):
        simulation = strategy.simulate(model.name, experiment=1 + seed % 2, subjects=1, seed=seed)
        trials = simulation.people["1"]
        found = Likelihood(model, simulation.parameters["1"], trials)
        p = found.probabilities()
        surprise = -np.log(np.maximum(p, 1e-300))
        mean = (p * surprise).sum(axis=1)
        variance = (p * (surprise - mean[:, None]) ** 2).sum()
        assert abs(found.nll - mean.sum()) < 4 * np.sqrt(variance), model.name


def test_a_saved_simulation_reads_back_and_a_seed_repeats(tmp_path):
    strategy.simulate(subjects=2, trials=30, seed=3).save(tmp_path / "new" / "choices.tsv")
    read = strategy.read_choices(tmp_path / "new" / "choices.tsv")
    again = strategy.simulate(subjects=3, trials=30, seed=3).people
    assert read["2"].messages() == again["2"].messages() != again["1"].messages()


def test_parameters_can_be_fixed_by_name():
    values = {"alpha_r": 0.2, "kappa_s": -1, "bias_green": 0.6}
    simulation = strategy.simulate("spk-srm-b-nl", subjects=1, trials=5, parameters=values)
    vector = simulation.parameters["1"]
    assert vector[[0, 1, 2, 4]].tolist() == [0.2, -1, 0.2, 0]
    assert bias_probabilities(vector) == pytest.approx([0.2, 0.6, 0.2])


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("SPK-SR-NB", {}, "Did you mean SPK-SR-NB-L"),
        ("PPM-R-NB-NL", {"parameters": {"kappa_r": 2}}, "no parameter 'kappa_r'. It has alpha_r"),
        ("SPK-R-B-L", {"parameters": {"lapse": 2}}, "lapse is 2. It must be 0 to 1"),
        ("SPK-R-B-L", {"parameters": {"lapse": float("nan")}}, "lapse is nan"),
        ("SPK-R-B-L", {"parameters": {"bias_red": 1.5}}, "Biases are probabilities"),
        ("SPK-SRM-B-L", {"parameters": {"alpha_s": 0.1, "alpha_r": 0.2}}, "one learning rate"),
        ("BiasOnly", {"experiment": 3}, "Choose 1 or 2"),
        ("BiasOnly", {"subjects": 10**9}, "The limits are"),
    ],
)
def test_bad_settings_name_the_fix(model, settings, message):
    with pytest.raises(InputError, match=message):
        strategy.simulate(model, **settings)
