import contextlib
import pickle

import numpy as np
import pytest

from replay.bids import find_runs, open_run, write_run
from replay.sources import training_runs
from streams.errors import InputError
from tests.support.files import EVENTS, mutations, save, save_bold
from tests.support.fuzz import memory_cap

RUN = "sub-1/func/sub-1_task-a_run-01"


def names(runs):
    return [run.bold_path.name for run in runs]


def test_only_one_bold_file_of_each_acquisition_is_a_run(tmp_path):
    wanted = [
        "sub-2/ses-x/func/sub-2_ses-x_task-a_run-2_bold.nii",
        "sub-2/ses-x/func/sub-2_ses-x_task-a_run-10_bold.nii.gz",
        "sub-2/ses-y/func/sub-2_ses-y_task-a_run-2_echo-1_part-mag_bold.nii",
        "sub-10/func/sub-10_task-a_bold.nii",
    ]
    others = [
        "sub-2/ses-y/func/sub-2_ses-y_task-a_run-2_echo-1_part-phase_bold.nii",
        "sub-2/ses-y/func/sub-2_ses-y_task-a_run-2_echo-2_part-mag_bold.nii",
        "sub-10/func/sub-10_task-a_bold.nii.gz",
        "sub-10/func/sub-10_task-a_rec-moco_bold.nii",
        "sub-10/func/sub-10_task-a_sbref.nii",
        "sub-10/func/._sub-10_task-b_bold.nii",
        "derivatives/prep/sub-3/func/sub-3_task-a_bold.nii",
        "sourcedata/sub-4/func/sub-4_task-a_bold.nii",
    ]
    for name in wanted + others:
        save_bold(tmp_path / name)
    runs = find_runs(tmp_path)
    assert [run.bold_path for run in runs] == [tmp_path / name for name in wanted]
    assert [run.subject for run in runs] == ["2", "2", "2", "10"]
    assert names(find_runs(tmp_path / "sub-10")) == ["sub-10_task-a_bold.nii"]


def test_the_nearest_sidecar_with_a_tr_outranks_the_rest(tmp_path):
    bold = save_bold(tmp_path / f"{RUN}_bold.nii", tr=900, unit="msec")
    save(tmp_path / "task-b_bold.json", '{"RepetitionTime": 9}')
    assert open_run(bold).tr == 0.9
    for name, content, tr in [
        ("bold.json", '{"RepetitionTime": 1}', 1),
        ("task-a_bold.json", '\ufeff{"RepetitionTime": "1.5"}', 1.5),
        ("sub-1/sub-1_task-a_run-1_bold.json", '{"repetition_time": 2}', 2),
        (f"{RUN}_bold.json", '{"EchoTime": 0.03}', 2),
        (f"{RUN}_bold.json", '{"RepetitionTime": 3}', 3),
    ]:
        save(tmp_path / name, content)
        assert open_run(bold).tr == tr


@pytest.mark.parametrize(
    ("sidecar", "cause"),
    [
        ('{"RepetitionTime": 2000}', "milliseconds"),
        ('{"RepetitionTime": NaN}', "NaN is not a number"),
        ('{"RepetitionTime": true}', "true is not a number"),
        ('{"RepetitionTime": 1, "RepetitionTime": 2}', "twice"),
        ('{"VolumeTiming": [0, 3]}', "constant TR"),
        ('{\n"RepetitionTime" 2}', "line 2: not JSON"),
        ("[" * 100_000, "nested too deeply"),
        ("[2]", "one object"),
        ("{}", "no usable TR .*2000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_doubtful_tr_is_refused(tmp_path, sidecar, cause):
    save(tmp_path / f"{RUN}_bold.json", sidecar)
    with pytest.raises(InputError, match=cause):
        open_run(save_bold(tmp_path / f"{RUN}_bold.nii", tr=2000))


@memory_cap()
def test_fuzzed_sidecars_are_read_or_refused(tmp_path):
    bold, trs = save_bold(tmp_path / "run.nii"), set()
    clean = b'{"RepetitionTime": 2.25, "SliceTiming": [0, 1], "a": {"b": "text"}}'
    for content in mutations(clean, 1000, 3, b'{}[]",:\\ue-.0129 \xff'):
        save(tmp_path / "run.json", content)
        with contextlib.suppress(InputError):
            trs.add(open_run(bold).tr)
    assert 2.25 in trs
    assert all(0.01 <= tr <= 60 for tr in trs)


def test_events_are_inherited_also_by_derivatives(tmp_path):
    raw = save_bold(tmp_path / f"{RUN}_echo-1_bold.nii")
    derived = save_bold(tmp_path / f"derivatives/prep/{RUN}_space-MNI_desc-preproc_bold.nii")
    with pytest.raises(InputError, match="has no events"):
        open_run(raw).events(False)
    for name in ("task-a_events.tsv", f"{RUN}_events.tsv"):
        path = save(tmp_path / name, EVENTS)
        assert open_run(raw).events_path == open_run(derived).events_path == path


def test_links_keep_their_bids_name(tmp_path):
    link = save(tmp_path / f"{RUN}_events.tsv", EVENTS).parent / "sub-1_task-a_run-01_bold.nii"
    link.symlink_to(tmp_path / "annex" / "0af3.nii")
    with pytest.raises(InputError, match="Fetch"):
        find_runs(tmp_path)
    save_bold(tmp_path / "annex" / "0af3.nii")
    assert open_run(link).has_events


def test_training_takes_one_task_that_has_events(tmp_path):
    for task in ("a", "rest"):
        save_bold(tmp_path / f"sub-1/func/sub-1_task-{task}_bold.nii")
    with pytest.raises(InputError, match=r"No run .* has an \*_events"):
        training_runs(tmp_path)
    save(tmp_path / "task-a_events.tsv", EVENTS)
    assert names(training_runs([tmp_path, tmp_path / "sub-1"])) == ["sub-1_task-a_bold.nii"]
    save(tmp_path / "task-rest_events.tsv", EVENTS)
    with pytest.raises(InputError, match=r"tasks a, rest\. Choose with --task"):
        training_runs(tmp_path)
    assert len(training_runs(tmp_path, "rest")) == 1
    assert len(training_runs(tmp_path, ["a", "rest"])) == 2
    with pytest.raises(InputError, match="The tasks are: a, rest"):
        training_runs(tmp_path, "b")


@pytest.mark.parametrize("typed", ["Face", "face."])
def test_a_label_typed_two_ways_is_not_trained_as_two(tmp_path, typed):
    for run, label in enumerate(["face", typed]):
        save_bold(tmp_path / f"sub-1/func/sub-1_task-a_run-{run}_bold.nii")
        events = EVENTS.replace("face", label)
        save(tmp_path / f"sub-1/func/sub-1_task-a_run-{run}_events.tsv", events)
    with pytest.raises(InputError, match=f"'face' .*run-0.*'{typed}' .*run-1"):
        training_runs(tmp_path)


def test_a_written_run_reads_back_and_is_never_replaced(tmp_path):
    events = save(tmp_path / "events.tsv", EVENTS)
    first = open_run(save_bold(tmp_path / "any.nii"), events)
    data = np.stack(list(first.volumes()), -1)
    content = (data, first.affine, 1.5, first.events(True))
    write_run(tmp_path / "out", "01", "a", 1, *content)
    (run,) = pickle.loads(pickle.dumps(find_runs(tmp_path / "out")))  # as a worker receives it
    assert (run.subject, run.tr, run.events(True).label) == ("01", 1.5, ["face", "house"])
    np.testing.assert_array_equal(np.stack(list(run.volumes()), -1), data)
    with pytest.raises(InputError, match="exists already"):
        write_run(tmp_path / "out", "01", "a", 1, *content)
    with pytest.raises(InputError, match="letters and digits"):
        write_run(tmp_path / "out", "../01", "a", 1, *content)


@pytest.mark.parametrize(
    ("folder", "runs", "steps", "tr"),
    [("haxby", 12, 96, 2.5), ("attention", 4, 123, 0.5), ("memory-cohort", 126, 12_792, 1.5)],
)
def test_sample_data_sets(data, folder, runs, steps, tr):
    found = training_runs(data / folder)
    assert (len(found), sum(len(run.events(True)) for run in found)) == (runs, steps)
    assert {run.tr for run in found} == {tr}
