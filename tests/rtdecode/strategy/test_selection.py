import json

import numpy as np
import pytest
from groupBMC.groupBMC import GroupBMC
from scipy.stats import beta

from rtdecode.strategy.selection import Selection, select_models


@pytest.fixture
def evidence(data):
    return np.loadtxt(data / "bms" / "log_evidence.csv", delimiter=",")


def test_matches_spm(data, evidence):
    spm = json.loads((data / "bms" / "spm_output.json").read_text())["rfx"]
    ours = select_models(evidence, prior_count=1)
    assert ours.frequency == pytest.approx(spm["exp_r"], abs=0.005)
    assert ours.exceedance == pytest.approx(spm["xp"], abs=0.04)
    assert ours.protected_exceedance == pytest.approx(spm["pxp"], abs=0.04)
    assert ours.omnibus_risk == pytest.approx(spm["bor"], abs=0.005)


@pytest.mark.parametrize("prior", [1 / 16, 0.25, 1])
@pytest.mark.parametrize("size", [1, 4])
def test_matches_groupbmc_by_model_and_by_family(evidence, prior, size):
    groups = np.arange(16).reshape(-1, size)
    theirs = GroupBMC(
        evidence.T, np.full(16, prior), (groups + 1).tolist(), max_iter=500, min_iter=500
    ).get_result()
    ours = select_models(evidence, prior).pooled(groups)
    assert ours.frequency == pytest.approx(theirs.frequency_mean, abs=1e-6)
    assert ours.exceedance == pytest.approx(theirs.exceedance_probability, abs=1e-6)
    if prior == 1 / 16:  # Its null hypothesis is normalised only if the prior counts sum to 1.
        expected = theirs.protected_exceedance_probability
        assert ours.protected_exceedance == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("counts", [(0.25, 0.25), (0.25, 1.25), (7, 3), (5000, 5100), (1e5, 0.25)])
def test_exceedance_of_two_is_a_beta_tail(counts):
    found = Selection(np.array(counts, dtype=float), 0).exceedance
    assert found[0] == pytest.approx(beta.sf(0.5, *counts), abs=1e-9)


def test_no_evidence_gives_no_preference():
    found = select_models(np.full((20, 4), -1e5))
    assert found.protected_exceedance == pytest.approx([0.25] * 4)
    assert found.omnibus_risk > 0.5


def test_one_extreme_person_does_not_outvote_the_rest():
    found = select_models(np.array([[0, -20]] * 19 + [[-1e6, 0]]))
    assert found.counts == pytest.approx([19.25, 1.25])
