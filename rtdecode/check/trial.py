"""Puts the sample through the live engine, so that the check refuses what the service would."""

import statistics
import time
from collections.abc import Iterator

import numpy as np
from nibabel.affines import voxel_sizes
from threadpoolctl import threadpool_limits

from rtdecode.check.finding import Finding
from rtdecode.check.sample import Sample, describe_grid
from rtdecode.engine import Engine
from rtdecode.engine.volumes import TR_TOLERANCE
from rtdecode.model import Model
from streams import messages as m

TRIAL_VOLUMES = 24
VOLUMES_PER_CLICK = 2
VOXEL_TOLERANCE = 0.05
OTHER_SAMPLE = "If this is not the task's series, choose that with --sample."


def check_tr(sample: Sample, model: Model | None) -> Finding:
    if sample.tr is None:
        return Finding("TR", "warn", "The sample does not state one. Read it off the console.")
    if model is None:
        return Finding("TR", "ok", f"{sample.tr:g} s.")
    if abs(sample.tr - model.tr) <= TR_TOLERANCE * model.tr:
        return Finding("TR", "ok", f"{sample.tr:g} s, as in the model.")
    text = (
        f"The sample's is {sample.tr:g} s and the model's is {model.tr:g} s. "
        f"Scan with the model's protocol, or fit a model at this TR. {OTHER_SAMPLE}"
    )
    return Finding("TR", "FAIL", text)


def try_decoding(sample: Sample, model: Model | None) -> Iterator[Finding]:
    tr = model.tr if model else sample.tr
    with threadpool_limits(1, "blas"):  # as in the service
        seconds, notices = _play(sample, model, tr or 1.0)
    fault = notices.get("refused") or notices.get("unusable_volumes")
    if fault and not sample.made_up:
        yield Finding("Geometry", "FAIL", f"{fault} {OTHER_SAMPLE}")
    elif not sample.made_up:
        yield _geometry(sample, model, notices.get("missing_regions"))
    if fault:
        yield Finding("Time per volume", "skip", "It needs a sample that can be decoded.")
    else:
        yield judge_time(seconds, tr, sample)


def _play(sample: Sample, model: Model | None, tr: float) -> tuple[list[float], dict[str, str]]:
    """The seconds that each volume took, and the notices that stand at the end."""
    engine, seconds = Engine(model), []
    notices: dict[str, str] = {}
    engine.warm_up()

    def handle(message: m.AnyInput) -> None:
        for output in engine.handle(message):
            if isinstance(output, m.Notice) and output.level == "cleared":
                notices.pop(output.code, None)
            elif isinstance(output, m.Notice):
                notices[output.code] = output.text

    handle(m.RunStart(participant="check", run="check"))
    handle(m.Trigger(time=0.0, index=0))
    for index in range(TRIAL_VOLUMES):
        if index % VOLUMES_PER_CLICK == 0:
            handle(m.Click(time=index * tr))
        data, started = sample.volumes[index % len(sample.volumes)], time.perf_counter()
        handle(m.Volume(index=index, affine=sample.affine.tolist(), data=data))
        seconds.append(time.perf_counter() - started)
        if job := engine.job():
            handle(job.run())
    return seconds[2:], notices  # the first volumes set up the run, and may share its first TRs


def _geometry(sample: Sample, model: Model | None, missing: str | None) -> Finding:
    if model is None:
        return Finding("Geometry", "ok", "The service can record these volumes.")
    space = model.space
    if missing:
        return Finding("Geometry", "warn", f"{missing} Place the slices as in training.")
    ours, theirs = (np.sort(voxel_sizes(affine)) for affine in (sample.affine, space.affine))
    if not np.allclose(ours, theirs, rtol=VOXEL_TOLERANCE):
        text = (
            f"The model's template has {describe_grid(space.shape, space.affine)}. "
            "The sample can be decoded, but check that this is the protocol used in training."
        )
        return Finding("Geometry", "warn", text)
    how = "registers to the model's template and " if space.realigned else ""
    return Finding("Geometry", "ok", f"The sample {how}covers all of the model's regions.")


def judge_time(seconds: list[float], tr: float | None, sample: Sample) -> Finding:
    usual, worst = statistics.median(seconds), max(seconds)
    text = f"{usual * 1e3:.1f} ms, and at worst {worst * 1e3:.1f} ms"
    text += f", on {sample.source}." if sample.made_up else "."
    if tr is None or worst < tr / 2:
        return Finding("Time per volume", "ok", text)
    text += f" The TR is {tr:g} s. Close other programs, or use a faster computer."
    return Finding("Time per volume", "FAIL" if usual > tr else "warn", text)
