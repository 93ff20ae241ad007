"""How regression coefficients vary between people."""

import numpy as np

from rtdecode.arrays import Floats

ITERATIONS = 15


def pool(xx: Floats, xy: Floats, guess: Floats) -> tuple[Floats, Floats]:
    """The group's mean (predictors, outputs) and the covariance of a new person's deviation.

    `xx` is (people, predictors, predictors) and `xy` is (people, predictors, outputs), for outputs
    with unit noise. `guess` is a covariance that counts as one person. This is EM, so a person
    who lacks a predictor does no harm.
    """
    n_people, _, n_outputs = xy.shape
    covariance = guess
    for _ in range(ITERATIONS):
        precision = np.linalg.inv(covariance)
        doubt = np.linalg.inv(xx + precision)
        pull = precision @ doubt
        information = (pull @ xx).sum(axis=0) + 1e-6 * precision
        mean = np.linalg.solve(information, (pull @ xy).sum(axis=0))
        deviations = doubt @ (xy - xx @ mean)
        scatter = (deviations @ deviations.transpose(0, 2, 1) / n_outputs + doubt).sum(axis=0)
        covariance = (scatter + guess) / (n_people + 1)
    return mean, covariance * (1 + 2 / n_people)
