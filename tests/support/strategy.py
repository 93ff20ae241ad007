"""The strategy models written straight from their equations, and random sessions to try them on."""

import itertools
import math

import numpy as np
from scipy.special import digamma, ndtr

from rtdecode.strategy.trials import Trials


def random_trials(n_options, n_trials, seed=0):
    rng = np.random.default_rng(seed)
    return Trials(
        tuple("abcde"[:n_options]),
        rng.integers(n_options, size=n_trials),
        rng.integers(2, size=n_trials).astype(float),
        rng.normal(5, 2, (n_trials, n_options)),
    )


def random_parameters(n_options, seed=0):
    low, high = [0.05, -1, 0.05, -2, 0.02], [0.6, 2, 0.9, 5, 0.4]
    biases = n_options - 1
    return np.random.default_rng(seed).uniform(low + [-1] * biases, high + [1] * biases)


def weighted_mean(past, rate):
    return np.average(past, axis=0, weights=(1 - rate) ** np.arange(len(past))[::-1])


def sensory_scores(past, rate):
    n = past.shape[1]
    beats = np.full((n, n), 0.5)
    if len(past) > 1:
        means = np.array([weighted_mean(past[: t + 1], rate) for t in range(len(past))])
        variances = ((past - means) ** 2).mean(axis=0)
        beats = ndtr((means[-1, :, None] - means[-1]) / np.sqrt(variances[:, None] + variances))
    scores = np.zeros(n)
    for order in itertools.permutations(range(n)):
        scores[order[0]] += math.prod(beats[pair] for pair in itertools.pairwise(order))
    return scores


def reward_scores(choices, outcomes, rate, n):
    weights = (1 - rate) ** np.arange(len(choices))[::-1]
    a = 1 + np.bincount(choices, weights * outcomes, n)
    b = 1 + np.bincount(choices, weights * (1 - outcomes), n)
    return np.exp(digamma(a) - digamma(a + b))


def slow_probabilities(name, parameters, trials):
    """It reads the model's name, so it also checks what each name fixes."""
    n = len(trials.options)
    alpha_s, kappa_s, alpha_r, kappa_r, lapse = parameters[:5]
    bias = np.exp([0, *parameters[5:]])
    rows = []
    for t in range(len(trials.choices)):
        if name == "BiasOnly":
            q, lapse = bias, 0
        elif name == "SensoryChaser":
            q = trials.features[t - 1] == trials.features[t - 1].max() if t else np.ones(n)
        else:
            decision, source, biased, lapses = name.split("-")
            if decision == "PPM":
                kappa_s = kappa_r = 1
            lapse *= lapses == "L"
            q = bias if biased == "B" else np.ones(n)
            if "S" in source:
                q = q * sensory_scores(trials.features[:t], alpha_s) ** kappa_s
            if "R" in source:
                rate = alpha_s if source == "SRM" else alpha_r
                q = q * reward_scores(trials.choices[:t], trials.outcomes[:t], rate, n) ** kappa_r
        rows.append((1 - lapse) * q / q.sum() + lapse / n)
    return np.array(rows)
