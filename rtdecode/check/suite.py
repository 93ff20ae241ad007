"""Runs every check. One that fails does not stop the others."""

from collections.abc import Iterator
from pathlib import Path

from rtdecode.check.computer import check_disk, check_keys, check_ports
from rtdecode.check.finding import Finding
from rtdecode.check.sample import Sample, look_in_export, read_sample, stand_in
from rtdecode.check.trial import check_tr, try_decoding
from rtdecode.model import Model
from rtdecode.monitor import WebSettings
from rtdecode.service import ServiceSettings
from streams.errors import InputError


def check(
    model_path: Path | None,
    settings: ServiceSettings,
    web: WebSettings,
    sample_path: Path | None = None,
    series: int | None = None,
) -> Iterator[Finding]:
    """Without `sample_path`, the sample is the newest series in the export folder."""
    model, finding = _load(model_path)
    yield finding
    newest, finding = look_in_export(settings.watch)
    yield finding
    sample, finding = _sample(sample_path, series, newest, settings.dummy_volumes)
    yield finding
    if sample:
        yield check_tr(sample, model)
    elif model:
        sample = stand_in(model)
    if sample:
        yield from try_decoding(sample, model)
    yield from check_ports(settings, web)
    yield check_keys(settings, web)
    yield check_disk(settings, sample)


def _load(path: Path | None) -> tuple[Model | None, Finding]:
    if path is None:
        return None, Finding(
            "Model", "skip", "With no --model, the service records and shows quality."
        )
    try:
        model = Model.load(path)
    except (InputError, OSError) as error:
        return None, Finding("Model", "FAIL", f"{error} Copy the model here again, or fit it anew.")
    whose = f"participant {model.subject}" if model.subject else "any participant"
    text = (
        f"{path.name} ({model.digest[:8]}), for {whose}: {len(model.categories)} categories, "
        f"{model.space.n_regions} regions, TR {model.tr:g} s."
    )
    if not any(model.imaging.weights.values()):
        advice = (
            "It makes no use of imaging. See what `rtdecode evaluate` says of the training data."
        )
        return model, Finding("Model", "warn", f"{text} {advice}")
    return model, Finding("Model", "ok", text)


def _sample(
    path: Path | None, series: int | None, newest: Path | None, dummies: int
) -> tuple[Sample | None, Finding]:
    advice = "Scan a few volumes with the task's protocol, or give a run of it with --sample."
    if (source := path or newest) is None:
        return None, Finding("Sample", "warn", f"Geometry and TR are unchecked. {advice}")
    try:
        sample = read_sample(source, series, dummies, is_newest=path is None)
    except (InputError, OSError) as error:
        return None, Finding("Sample", "FAIL" if path else "warn", f"{error} {advice}")
    return sample, Finding("Sample", "ok", f"{sample.source}: {sample.grid}.")
