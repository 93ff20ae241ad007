"""Fits a cohort, and compares the models across it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from replay.tables import write_table
from rtdecode.parallel import parallel_map, workers
from rtdecode.strategy.decision import bias_probabilities
from rtdecode.strategy.fitting import Fit, fit_person
from rtdecode.strategy.models import BIAS_ONLY, MODELS, StrategyModel, factor_members
from rtdecode.strategy.parameters import named_values
from rtdecode.strategy.scaling import feature_scales
from rtdecode.strategy.selection import Selection, select_models
from rtdecode.strategy.table import read_choices
from rtdecode.strategy.trials import Trials
from streams.errors import InputError

_WORTH_WORKERS = 15_000  # Fewer trials are fitted sooner than worker processes start.
_FEW_TRIALS = 30
_RARE_SHARE = 0.02
_UNLIKE_SPREADS = 5


class Standing(NamedTuple):
    frequency: float
    exceedance: float
    protected_exceedance: float


@dataclass(frozen=True)
class Analysis:
    """`people` holds the answered trials as fitted, and `fits` one fit per model for each."""

    people: dict[str, Trials]
    fits: dict[str, list[Fit]]
    notes: list[str]

    @property
    def options(self) -> tuple[str, ...]:
        return next(iter(self.people.values())).options

    @property
    def models(self) -> list[StrategyModel]:
        return [fit.model for fit in next(iter(self.fits.values()))]

    def values(self, field: str) -> np.ndarray:
        """`nll`, `bic` or `accuracy`, as [people, models]."""
        return np.array([[getattr(fit, field) for fit in fits] for fits in self.fits.values()])

    @cached_property
    def accuracy_above_bias(self) -> np.ndarray:
        accuracy = self.values("accuracy")
        return accuracy - accuracy[:, [self.models.index(BIAS_ONLY)]]

    @cached_property
    def selection(self) -> Selection:
        return select_models(-self.values("bic") / 2)

    @cached_property
    def comparison(self) -> dict[str, Standing]:
        """By model, most frequent first."""
        standings = _standings([model.name for model in self.models], self.selection)
        return dict(sorted(standings.items(), key=lambda item: -item[1].frequency))

    @cached_property
    def factors(self) -> dict[str, dict[str, Standing]]:
        return {
            factor: _standings(list(levels), self.selection.pooled(list(levels.values())))
            for factor, levels in factor_members(self.models).items()
        }

    def summary(self) -> str:
        """The notes, the leading model, and the leading level of each factor."""
        lines = [
            f"People: {len(self.people):,}. Models: {len(self.models)}. "
            f"Options: {', '.join(self.options)}.",
            *self.notes,
            f"\n{'':9}{'most frequent':15}frequency  exceedance  protected",
        ]
        for question, standings in {"model": self.comparison, **self.factors}.items():
            name, (share, exceedance, protected) = max(standings.items(), key=lambda item: item[1])
            lines.append(f"{question:9}{name:15}{share:9.3f}{exceedance:12.3f}{protected:11.3f}")
        return "\n".join(lines)

    def rows(self) -> Iterator[dict[str, Any]]:
        """The rows of `fits.tsv`."""
        for (subject, fits), gains in zip(self.fits.items(), self.accuracy_above_bias, strict=True):
            for fit, gain in zip(fits, gains.tolist(), strict=True):
                yield {
                    "subject": subject,
                    "model": fit.model.name,
                    "nll": fit.nll,
                    "bic": fit.bic,
                    "accuracy": fit.accuracy,
                    **named_values(fit.model, fit.parameters, self.options),
                    "entropy_bits": bias_entropy(fit),
                    "accuracy_above_bias": gain,
                    "trials": len(self.people[subject].choices),
                }

    def save(self, folder: str | Path) -> None:
        """Writes fits.tsv, comparison.tsv, factors.tsv and report.html."""
        from rtdecode.strategy.report import render_report

        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        fits = (list(row.values()) for row in self.rows())
        write_table(folder / "fits.tsv", list(next(self.rows())), fits)
        models = ((name, *standing) for name, standing in self.comparison.items())
        write_table(folder / "comparison.tsv", ["model", *Standing._fields], models)
        levels = (
            (factor, level, *standing)
            for factor, standings in self.factors.items()
            for level, standing in standings.items()
        )
        write_table(folder / "factors.tsv", ["factor", "level", *Standing._fields], levels)
        (folder / "report.html").write_text(render_report(self), encoding="utf-8")


def bias_entropy(fit: Fit) -> float:
    return float(entr(bias_probabilities(fit.parameters)).sum() / np.log(2))


def _standings(names: list[str], selection: Selection) -> dict[str, Standing]:
    columns = np.column_stack([getattr(selection, field) for field in Standing._fields])
    return dict(zip(names, map(Standing._make, columns.tolist()), strict=True))


def fit(
    source: str | Path | Mapping[str, Trials],
    *,
    columns: Mapping[str, str] | None = None,
    scale_features: bool = False,
    jobs: int = -1,
    scheduler: str | None = None,
) -> Analysis:
    """Fits every model that applies to each person of a choice table, or of a simulation."""
    if jobs == 0:
        raise InputError("--jobs is 0. Give at least 1, or -1 for all cores.")
    everyone = source if isinstance(source, Mapping) else read_choices(source, columns)
    answered = {subject: trials.answered() for subject, trials in everyone.items()}
    people = {subject: trials for subject, trials in answered.items() if len(trials.choices)}
    if not people:
        raise InputError("No trial was answered, so there is nothing to fit.")
    notes = list(_trial_notes(everyone, people))
    people, feature_notes = _prepare_features(people, scale_features)
    small = sum(len(trials.choices) for trials in people.values()) < _WORTH_WORKERS
    with workers(1 if small and jobs == -1 else jobs, scheduler):
        fits = parallel_map(fit_person, [(trials,) for trials in people.values()], "Fitting")
    return Analysis(people, dict(zip(people, fits, strict=True)), feature_notes + notes)


def _trial_notes(everyone: Mapping[str, Trials], people: dict[str, Trials]) -> Iterator[str]:
    choices = np.concatenate([trials.choices for trials in people.values()])
    if missed := sum(len(trials.choices) for trials in everyone.values()) - len(choices):
        yield f"Missed trials, skipped: {missed:,}."
    if silent := [subject for subject in everyone if subject not in people]:
        yield f"Left out, having answered no trial: {_some(silent)}."
    if brief := [subject for subject in people if len(people[subject].choices) < _FEW_TRIALS]:
        yield f"Under {_FEW_TRIALS} answered trials, too few to tell models apart: {_some(brief)}."
    for index, option in enumerate(next(iter(people.values())).options):
        if (count := np.count_nonzero(choices == index)) < _RARE_SHARE * len(choices):
            yield (
                f"The option {option!r} was chosen on only {count:,} of {len(choices):,} trials. "
                "If it is a typing slip or marks a missed trial, correct it or write n/a."
            )


def _some(names: list[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")


def _prepare_features(
    people: dict[str, Trials], scale: bool
) -> tuple[dict[str, Trials], list[str]]:
    shown = {name: t.features for name, t in people.items() if t.features is not None}
    if not shown:
        if scale:
            raise InputError("There are no feature_<option> columns to scale.")
        count = sum(not model.needs_features for model in MODELS)
        return people, [
            f"There are no feature columns, so only {count} of the {len(MODELS)} models apply: "
            "the reward-only ones and BiasOnly. The information source cannot be compared."
        ]
    pooled, options = np.concatenate(list(shown.values())), next(iter(people.values())).options
    if scale:
        factors = feature_scales(pooled, options)
        scaled = {name: t._replace(features=shown[name] * factors) for name, t in people.items()}
        listed = ", ".join(f"{o} × {f:.4g}" for o, f in zip(options, factors, strict=True))
        return scaled, [f"Features were scaled to match the first: {listed}."]
    spreads = pooled.std(axis=0)
    if spreads.max() > _UNLIKE_SPREADS * spreads.min():
        return people, [
            f"The feature of {options[spreads.argmax()]} varies far more than that of "
            f"{options[spreads.argmin()]}. If their units differ, use --scale-features."
        ]
    return people, []
