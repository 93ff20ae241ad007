"""One run on one time axis: its path, where the tutor was told otherwise, and the head's motion."""

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rtdecode.report.history import STAGES, RunHistory
from rtdecode.report.page import BLUE, GREY, ORANGE, PALETTE, shortened

MOST_NAMED_LANES = 30
_WIDTH, _LANE, _TRACE = 9.6, 0.2, 1.0  # inches


def run_figure(run: RunHistory) -> Figure | None:
    panels = []
    if run.steps:
        lanes = min(len(run.session.categories), MOST_NAMED_LANES)
        panels += [(_path, _LANE * max(lanes, 3)), (_differences, _LANE * (3 + bool(run.truth)))]
    if any(scan.motion for scan in run.scans):
        panels += [(_pose, _TRACE), (_displacement, _TRACE * 0.7)]
    elif run.scans:
        panels += [(_dvars, _TRACE)]
    if not panels:
        return None
    heights = [height for _, height in panels]
    figure = Figure(figsize=(_WIDTH, sum(heights) + 0.33 * len(panels) + 0.45))
    axes = figure.subplots(len(panels), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    for (draw, _), panel in zip(panels, axes, strict=True):
        draw(panel, run)
        panel.margins(x=0.005)
    axes[-1].set_xlabel("Seconds into the run" if run.session.tr else "Volume")
    return figure


def _path(axes: Axes, run: RunHistory) -> None:
    spans = defaultdict(list)
    for step in run.steps.values():
        spans[step.category].append((step.onset, step.duration))
    categories = run.session.categories
    for lane, category in enumerate(categories):
        colour = PALETTE[lane % len(PALETTE)]
        axes.broken_barh(spans[category], (lane - 0.4, 0.8), color=colour, linewidth=0.4)
    _name_lanes(axes, categories)
    pending = len(run.steps) - len(run.hindsight)
    axes.set_title(
        "Decoded path, in hindsight" + f" (the last {pending} steps as published)" * bool(pending)
    )


def _differences(axes: Axes, run: RunHistory) -> None:
    hindsight = run.hindsight
    lanes = {
        stage: [(t.step, t.category, t.delay) for t in run.told[stage]] for stage in STAGES[:3]
    }
    if run.truth:
        lanes["truth"] = [(step, category, 0.0) for step, category in run.truth.items()]
    for lane, (name, labels) in enumerate(lanes.items()):
        spans: dict[bool, list[tuple[float, float]]] = {False: [], True: []}
        for index, category, delay in labels:
            if index in hindsight:
                step = run.steps[index]
                span = (
                    (step.onset + delay, 0.0)
                    if name == "provisional"
                    else (step.onset, step.duration)
                )
                spans[category != hindsight[index]].append(span)
        axes.broken_barh(spans[False], (lane - 0.12, 0.24), color=GREY, linewidth=0.8)
        axes.broken_barh(spans[True], (lane - 0.38, 0.76), color=ORANGE, linewidth=0.8)
    _name_lanes(axes, list(lanes))
    axes.set_title("Against hindsight: tall marks differ from it")


def _name_lanes(axes: Axes, names: list[str]) -> None:
    if len(names) <= MOST_NAMED_LANES:
        axes.set_yticks(range(len(names)), map(shortened, names))
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def _times(run: RunHistory) -> np.ndarray:
    return np.array([scan.index for scan in run.scans]) * (run.session.tr or 1.0)


def _pose(axes: Axes, run: RunHistory) -> None:
    poses = np.array([scan.motion or [np.nan] * 6 for scan in run.scans])
    for i, name in enumerate(("x", "y", "z", "about x", "about y", "about z")):
        style = "-" if i < 3 else ":"
        axes.plot(_times(run), poses[:, i], style, color=PALETTE[i % 3], linewidth=1, label=name)
    axes.legend(
        ncols=6,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        borderaxespad=0,
        frameon=False,
        fontsize=8,
    ).set_in_layout(False)
    axes.set_title("Head position")
    axes.set_ylabel("mm or degrees")


def _displacement(axes: Axes, run: RunHistory) -> None:
    _trace(axes, run, [scan.framewise_displacement for scan in run.scans], "Framewise displacement")
    axes.set_ylim(0, max(0.5, axes.get_ylim()[1]))
    axes.set_ylabel("mm")


def _dvars(axes: Axes, run: RunHistory) -> None:
    _trace(axes, run, [scan.dvars for scan in run.scans], "Signal change (DVARS)")


def _trace(axes: Axes, run: RunHistory, values: list[float | None], title: str) -> None:
    times = _times(run)
    axes.plot(times, np.array(values, float), color=BLUE, linewidth=1)
    spikes = times[[scan.spike for scan in run.scans]]
    axes.plot(
        spikes,
        np.full(len(spikes), 0.93),
        "v",
        color=ORANGE,
        markersize=5,
        transform=axes.get_xaxis_transform(),
    )
    axes.set_title(title + ", with spikes marked" * bool(len(spikes)))
