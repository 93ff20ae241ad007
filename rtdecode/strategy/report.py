"""The HTML report of a cohort's fits."""

import numpy as np
from matplotlib.figure import Figure

from rtdecode.report.page import figure_style, inline_image, render_page
from rtdecode.strategy.analysis import Analysis, bias_entropy
from rtdecode.strategy.models import model_named

_LEVELS = {
    "SPK": "fitted exponents",
    "PPM": "probability matching",
    "SR": "sensory and reward",
    "S": "sensory only",
    "R": "reward only",
    "SRM": "sensory and reward, one learning rate",
    "B": "bias",
    "NB": "no bias",
    "L": "lapses",
    "NL": "no lapses",
}
_MOST_LABELS = 48
_LARGEST_GAP = 40
_BLUE, _GREY = "#2563a8", "#a9b4c2"


@figure_style()
def render_report(analysis: Analysis) -> str:
    names = [model.name for model in analysis.models]
    bic = analysis.values("bic")
    wins = np.bincount(bic.argmin(axis=1), minlength=len(names))
    gains = analysis.accuracy_above_bias.mean(axis=0)
    return render_page(
        "strategy.html",
        title="Decision strategies",
        analysis=analysis,
        n_trials=sum(len(trials.choices) for trials in analysis.people.values()),
        meanings=_LEVELS,
        wins=dict(zip(names, wins, strict=True)),
        gains=dict(zip(names, gains, strict=True)),
        control_share=sum(
            standing.frequency
            for name, standing in analysis.comparison.items()
            if not model_named(name).levels
        ),
        best={
            subject: fits[at]
            for (subject, fits), at in zip(analysis.fits.items(), bic.argmin(axis=1), strict=True)
        },
        factor_plot=inline_image(_factor_plot(analysis)),
        bic_map=inline_image(_bic_map(analysis)),
        bias_plot=inline_image(_bias_plot(analysis)),
    )


def _factor_plot(analysis: Analysis) -> Figure:
    figure = Figure(figsize=(9, 2.8))
    widths = [len(levels) for levels in analysis.factors.values()]
    panels = figure.subplots(1, len(widths), sharey=True, width_ratios=widths)
    for axes, (factor, levels) in zip(panels, analysis.factors.items(), strict=True):
        frequency, _, protected = np.array(list(levels.values())).T
        places = np.arange(len(levels))
        axes.bar(places - 0.2, frequency, 0.4, color=_BLUE, label="Frequency")
        axes.bar(places + 0.2, protected, 0.4, color=_GREY, label="Protected exceedance")
        axes.set(title=factor.capitalize(), ylim=(0, 1), xticks=places, xticklabels=list(levels))
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    return figure


def _bic_map(analysis: Analysis) -> Figure:
    names, subjects = list(analysis.comparison), list(analysis.fits)
    order = [analysis.models.index(model_named(name)) for name in names]
    bic = analysis.values("bic")[:, order].T
    figure = Figure(figsize=(9, 1.2 + 0.17 * len(names)))
    axes = figure.subplots()
    image = axes.imshow(
        bic - bic.min(axis=0),
        aspect="auto",
        cmap="magma_r",
        vmin=0,
        vmax=_LARGEST_GAP,
        interpolation="nearest",
    )
    places = range(0, len(subjects), -(-len(subjects) // _MOST_LABELS))
    labels = [
        subjects[at] if len(subjects[at]) <= 14 else f"…{subjects[at][-13:]}" for at in places
    ]
    axes.set_xticks(places, labels, rotation=90, fontsize=7)
    axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.set_xlabel("Subject")
    figure.colorbar(image, label="ΔBIC", extend="max")
    return figure


def _bias_plot(analysis: Analysis) -> Figure:
    full = analysis.models[0]
    unbiased = analysis.models.index(model_named(full.name.replace("-B-", "-NB-")))
    bic = analysis.values("bic")
    figure = Figure(figsize=(6, 3))
    axes = figure.subplots()
    axes.axhline(0, color=_GREY, linewidth=1)
    entropies = [bias_entropy(fits[0]) for fits in analysis.fits.values()]
    axes.scatter(entropies, bic[:, 0] - bic[:, unbiased], s=14, color=_BLUE, alpha=0.7)
    axes.set(xlabel=f"Entropy of the bias in {full.name} (bits)", ylabel="BIC with bias − without")
    return figure
