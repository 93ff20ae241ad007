"""`python -m benchmarks.accuracy` prints the manual's accuracy figures and redraws its plot."""

from pathlib import Path

from matplotlib.figure import Figure

import rtdecode
from benchmarks.measure import DATA
from rtdecode.evaluation import Control, Evaluation

PLOT = Path(__file__).resolve().parents[1] / "docs" / "images" / "accuracy-by-delay.png"
NEW_PERSON = "evaluate.leave_out=person"
PAPERS_LDA = ("imaging.method=lda", "timing.method=kernel", "inference.path=viterbi")


def show(folder: str, config: str, *overrides: str, control: Control | None = None) -> Evaluation:
    result = rtdecode.evaluate(DATA / folder, config, overrides=overrides, control=control)
    options = [f"--set {text}" for text in overrides] + [f"--control {control}"] * bool(control)
    print(f"\nrtdecode evaluate {folder} --config {config}", *options, f"({result.steps} steps)")
    figures = result.to_dict()
    names = ["accuracy", "clicks_only", "calibration_error", "state_accuracy", "delay"]
    names += [] if overrides or control else ["sources", "single_scan"]
    for name in names + ["by_episode"] * (NEW_PERSON in overrides):
        values = (f"{key} {value:.3f}" for key, value in figures[name].items())
        print(f"  {name}: {', '.join(values)}", flush=True)
    return result


def plot(panels: dict[str, dict[str, Evaluation]]) -> None:
    figure = Figure(figsize=(10, 3.9), layout="constrained")
    for axes, (title, results) in zip(
        figure.subplots(1, 2, sharey=True), panels.items(), strict=True
    ):
        for (name, result), colour in zip(
            results.items(), ("#0072B2", "#D55E00", "#009E73"), strict=True
        ):
            delay, accuracy = (
                list(result.delay.values()),
                [100 * a for a in result.accuracy.values()],
            )
            axes.plot(delay, accuracy, color=colour, label=name)
            for x, y, marker in zip(delay, accuracy, "os^D", strict=True):
                axes.plot(x, y, marker, color=colour)
        axes.set(title=title, xscale="log", xlabel="Mean seconds from a step's onset to its label")
        axes.set_xticks(
            [2, 5, 10, 20, 50, 100, 200], labels=["2", "5", "10", "20", "50", "100", "200"]
        )
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
    figure.axes[0].set_ylabel("Accuracy, %")
    figure.suptitle("● provisional    ■ live    ▲ smoothed    ◆ offline", fontsize="medium")
    PLOT.parent.mkdir(exist_ok=True)
    figure.savefig(PLOT, dpi=90)


def main() -> None:
    real = {
        "Haxby, blocks": show("haxby", "generic"),
        "Haxby, scans with no clicks": show("haxby", "generic-scans"),
        "Attention, trials": show("attention", "generic"),
    }
    show("haxby", "generic", "task.once_per_episode=true")
    show("haxby", "generic", *PAPERS_LDA)
    show("attention", "generic", *PAPERS_LDA)
    synthetic = {
        "memory-game": show("memory-cohort", "memory-game"),
        "memory-game-paper": show("memory-cohort", "memory-game-paper"),
        "memory-game, new person": show("memory-cohort", "memory-game", NEW_PERSON),
    }
    plot({"Real scans": real, "Synthetic cohort": synthetic})
    show("memory-cohort", "memory-game", NEW_PERSON, "imaging.adapt=false")
    show("memory-cohort", "memory-game-paper", NEW_PERSON)
    for control in ("shuffled-labels", "noise", "noise-when-decoding"):
        show("memory-cohort", "memory-game", "evaluate.leave_out=run", control=control)


if __name__ == "__main__":
    main()
