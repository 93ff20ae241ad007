"""Runs, series, time-outs and refusals."""

import numpy as np
import pytest
from msgspec.structs import replace

from rtdecode.engine import Engine, drive
from streams import messages as m
from tests.support.core import labels, messages, model, notices, play, steps

START = m.RunStart(sender="task", participant="01", run="first")


def volume(index, series="a", **fields):
    data = np.random.default_rng(index).normal(800, 4, (15, 23, 1))
    return m.Volume(
        **{"sender": "scanner", "index": index, "series": series, "tr": 1.5, "data": data} | fields
    )


def feed(engine, *inputs):
    return [output for message in inputs for output in engine.handle(message)]


def sessions(outputs):
    return [(o.run_number, o.phase, o.run) for o in outputs if isinstance(o, m.Session)]


def scanned(outputs):
    return [(o.run_number, o.index) for o in outputs if isinstance(o, m.Quality)]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (volume(30, data=np.ones((4, 4, 4))), r"(4, 4, 4)"),
        (volume(30, tr=2.0), "TR of 2 s, but the model's is 1.5 s"),
        (volume(30, data=None), "not a 3-D array"),
        (volume(900_000), "count from 0"),
        (m.Click(time=1.8e9), "on one clock"),
        (m.Click(time=float("nan")), "on one clock"),
        (m.LoadModel(data=b"junk"), "run is in progress"),
        (m.Choice(options=["a", "b"], choice="c", outcome=1), "c"),
    ],
)
def test_bad_input_is_refused_by_its_cause_and_changes_nothing(bad, cause):
    inputs = messages()
    if isinstance(bad, m.Volume):
        bad = replace(bad, series=inputs[2].series)
    outputs = play([*inputs[:40], replace(bad, sender="x", seq=7), *inputs[40:]])
    (refusal,) = [output for output in outputs if output.cause == ("x", 7)]
    assert (refusal.code, cause in refusal.text) == ("refused", True)
    outputs.remove(refusal)
    assert outputs == play(inputs)


def test_leaving_out_provisional_states_changes_no_other_output():
    everything = list(drive(Engine(model()), messages()))
    others = [output for output in everything if not isinstance(output, m.State)]
    assert len(everything) > len(others) > 0
    assert list(drive(Engine(model()), messages(), states=False)) == others


def test_a_series_that_the_model_cannot_use_opens_no_run():
    engine = Engine(model())
    assert notices(feed(engine, volume(0, data=np.ones((5, 5, 1))))) == [("alarm", "refused")]
    assert engine.session().phase == "idle"


@pytest.mark.parametrize("task_first", [True, False])
def test_the_task_and_the_scanner_may_start_in_either_order(task_first):
    first = [START, volume(0)] if task_first else [volume(0), START]
    outputs = feed(Engine(model()), *first, volume(1))
    assert sessions(outputs)[-1] == (1, "running", "first")
    assert scanned(outputs) == [(1, 0), (1, 1)]


def test_a_new_series_begins_a_new_run_and_the_old_one_is_ignored():
    inputs = [START, m.Trigger(time=0), volume(0), volume(0, "b"), volume(1), volume(1, "b")]
    outputs = feed(Engine(model()), *inputs)
    assert sessions(outputs) == [
        (1, "running", "first"),
        (1, "aborted", "first"),
        (2, "running", "first"),
    ]
    assert scanned(outputs) == [(1, 0), (2, 0), (2, 1)]


def test_a_short_scan_before_the_trigger_does_not_take_the_tasks_run():
    engine = Engine(model())
    feed(engine, START, volume(0, "reference"))
    outputs = feed(engine, engine.timer().message, m.Trigger(time=0), volume(0), m.Click(time=2))
    assert scanned(outputs) == [(2, 0)]
    assert not outputs[-1].degraded


def test_a_short_scan_just_before_the_trigger_does_not_take_it_either():
    inputs = [START, volume(0, "reference"), m.Trigger(time=0), volume(0), m.Click(time=2)]
    outputs = feed(Engine(model()), *inputs)
    assert scanned(outputs)[-1] == (2, 0)
    assert not outputs[-1].degraded


def test_when_volumes_stop_there_is_an_alarm_and_then_commits_go_on():
    engine, inputs = Engine(model()), messages()
    before = feed(engine, *inputs[:80])
    overdue = engine.timer()
    assert overdue.seconds <= 2 * 1.5
    alarm, stale = engine.handle(overdue.message)
    assert (alarm.code, stale.status, stale.degraded) == ("volume_overdue", "stale", True)
    waiting = feed(engine, *(i for i in inputs[80:160] if not isinstance(i, m.Volume)))
    assert steps(waiting) == []
    assert all(state.degraded and state.category for state in waiting if state.step is not None)
    assert engine.timer().seconds == 30
    resumed = engine.handle(engine.timer().message)
    assert steps(resumed)
    after = list(drive(engine, inputs[160:]))
    assert ("cleared", "volume_overdue") in notices(after)
    assert len(steps(before + resumed + after)) == len(steps(play(inputs)))


def test_a_burst_after_an_alarm_commits_the_same_labels():
    engine, inputs = Engine(model()), messages()
    outputs = feed(engine, *inputs[:80])
    outputs += engine.handle(engine.timer().message)
    outputs += feed(engine, *sorted(inputs[80:110], key=lambda i: isinstance(i, m.Volume)))
    assert steps(outputs + feed(engine, *inputs[110:])) == steps(play(inputs))


def test_a_missing_volume_is_waited_for_and_then_given_up():
    engine = Engine(model())
    assert scanned(feed(engine, START, volume(0), volume(2), volume(3))) == [(1, 0)]
    engine.handle(engine.timer().message)
    assert engine.timer() == (10, m.VolumeLost(index=1), 1)
    outputs = engine.handle(engine.timer().message)
    assert scanned(outputs) == [(1, 2), (1, 3)]
    assert ("warning", "volume_lost") in notices(outputs)
    assert feed(engine, volume(1), m.VolumeLost(index=1)) == []


def test_lost_volumes_give_the_same_labels_however_they_are_given_up():
    inputs = [i for i in messages() if not (isinstance(i, m.Volume) and i.index % 20 == 7)]
    engine, prompt = Engine(model()), []
    for message in inputs:
        prompt += engine.handle(message)
        if isinstance(message, m.Volume) and message.index % 20 == 8:
            prompt += engine.handle(m.VolumeLost(index=message.index - 1))
    assert labels(prompt + list(drive(engine, []))) == labels(play(inputs))


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([m.Trigger(time=0), m.Trigger(time=3.0)], "3.000 s apart, and the TR is 1.5 s"),
        ([m.Trigger(time=t * 1.6) for t in range(8)], "1.600 s apart, and the TR is 1.5 s"),
        ([volume(0), volume(1), m.Trigger(time=0)], "first trigger came after 2 volumes"),
        ([m.Trigger(time=0), *map(volume, range(4)), m.Trigger(time=1.5)], "4 volumes had come"),
    ],
)
def test_triggers_that_do_not_match_the_volumes_raise_an_alarm(inputs, words):
    outputs = feed(Engine(model()), START, *inputs)
    (alarm,) = [output for output in outputs if isinstance(output, m.Notice)]
    assert (alarm.level, alarm.code, words in alarm.text) == ("alarm", "trigger_mismatch", True)


def test_a_later_trigger_with_its_index_places_the_events():
    start, _, *rest = inputs = messages()
    outputs = play([start, *rest[:5], m.Trigger(time=7.5, index=5), *rest[5:]])
    assert notices(outputs) == []
    assert steps(outputs) == steps(play(inputs))


def test_clicks_with_volumes_but_no_trigger_raise_an_alarm():
    assert ("alarm", "no_trigger") in notices(
        feed(Engine(model()), START, volume(0), m.Click(time=5))
    )


def test_an_aborted_run_labels_what_it_has_and_takes_no_more():
    engine, inputs = Engine(model()), messages()
    outputs = feed(engine, *inputs[:90], m.AbortRun())
    assert len(steps(outputs, "offline")) == sum(isinstance(i, m.Click) for i in inputs[:90])
    assert sessions(outputs)[-1][1] == "aborted"
    later = feed(engine, *inputs[90:120])
    assert set(notices(later)) == {("warning", "refused")}
    assert scanned(later) == []


def test_with_no_model_it_reports_quality_and_a_model_loads_between_runs():
    engine, inputs = Engine(), messages()
    outputs = list(drive(engine, inputs))
    assert {type(output) for output in outputs} == {m.Session, m.Quality}
    assert notices(engine.handle(m.LoadModel(data=b"junk"))) == [("warning", "refused")]
    assert engine.handle(m.LoadModel(data=model().to_bytes()))[0].model == model().digest
    assert steps(drive(engine, inputs)) == steps(play(inputs))


def test_a_series_with_no_task_ends_by_itself():
    assert sessions(list(drive(Engine(model()), map(volume, range(3)))))[-1] == (1, "ended", "")


def test_a_sources_fault_is_announced_in_each_run_until_it_ends():
    engine, fault = Engine(), m.SourceStatus(code="share", text="The share is gone.")
    assert notices(feed(engine, fault, START)) == [("alarm", "share")] * 2
    assert notices(feed(engine, replace(fault, ok=True), START)) == [("cleared", "share")]


def test_another_participant_than_the_models_is_pointed_out():
    outputs = feed(Engine(model()), replace(START, participant="02"))
    assert notices(outputs) == [("warning", "other_participant")]


@pytest.mark.parametrize("seed", range(30))
def test_any_sequence_of_inputs_labels_every_step_once(seed):
    rng, engine, outputs, now, index = (
        np.random.default_rng(seed),
        Engine(model(subject=None)),
        [],
        0.0,
        0,
    )
    timed = [m.Click] * 8 + [m.StepEnd, m.EpisodeStart, m.EpisodeEnd, m.Trigger]
    rare = [START, m.AbortRun(), m.RestartRun(), m.RunEnd(), m.NextParticipant(participant="x")]
    for draw in rng.random(250):
        now += rng.choice([0.0, 0.001, -3.0, 0.7, 2.0, 40.0])
        if draw < 0.45:
            message = rng.choice(timed)(time=now)
        elif draw < 0.9:
            index = max(0, index + rng.choice([1, 1, 1, 1, 0, 3, -2]))
            message = volume(int(index), series=str(int(rng.random() < 0.02)))
        elif draw < 0.95 and engine.timer():
            message = engine.timer().message
        else:
            message = rare[rng.choice(5, p=[0.6, 0.1, 0.1, 0.1, 0.1])]
        outputs += engine.handle(message)
    outputs += engine.handle(m.AbortRun())
    for number in range(1, engine.session().run_number + 1):
        own = [output for output in outputs if output.run_number == number]
        indices = [
            [s.index for s in steps(own, stage)] for stage in ("live", "smoothed", "offline")
        ]
        assert indices == [list(range(len(indices[0])))] * 3
        assert all(0 <= s.confidence <= 1 and s.duration >= 0 for s in steps(own))


@pytest.mark.parametrize("name", ["", "a"])
def test_a_series_that_starts_again_under_its_old_name_is_a_new_run(name):
    first = [volume(i, name) for i in range(4)]
    again = [volume(i, name, data=volume(i + 9).data) for i in range(2)]
    outputs = feed(Engine(model()), START, m.Trigger(time=0), *first, first[0], *again)
    assert scanned(outputs) == [(1, 0), (1, 1), (1, 2), (1, 3), (2, 0), (2, 1)]


def test_ignored_volumes_are_pointed_out_when_a_run_has_none():
    outputs = feed(Engine(model()), START, volume(0), START, volume(1), volume(2))
    assert notices(outputs) == [("warning", "series_ignored")]


def test_a_late_run_end_does_not_close_the_next_series():
    inputs = [START, m.Trigger(time=0), volume(0), volume(0, "b"), m.RunEnd(sender="task")]
    assert scanned(feed(Engine(model()), *inputs, START, volume(1, "b")))[-1] == (2, 1)


def test_one_event_timed_far_ahead_does_not_drag_the_later_ones_with_it():
    inputs = messages()
    at = [i for i, message in enumerate(inputs) if isinstance(message, m.Click)][10]
    outputs = play([*inputs[:at], m.StepEnd(time=5000), *inputs[at:]])
    assert ("warning", "stray_event") in notices(outputs)
    assert [s.onset for s in steps(outputs)] == [s.onset for s in steps(play(inputs))]


def test_events_on_another_clock_raise_an_alarm_and_mark_their_labels():
    start, _, *rest = messages()
    outputs = play([start, m.Trigger(time=-500), *rest])
    assert ("alarm", "clock_mismatch") in notices(outputs)
    assert all(output.degraded for output in outputs if isinstance(output, m.Steps))
    assert not any(output.degraded for output in play(messages()) if isinstance(output, m.Steps))


def test_a_lasting_jump_in_the_signal_spoils_few_labels():
    inputs = messages()
    jumped = [
        replace(i, data=i.data * 1.1) if isinstance(i, m.Volume) and i.index > 60 else i
        for i in inputs
    ]
    assert np.mean(np.array(labels(play(jumped), "live")) == labels(play(inputs), "live")) > 0.9
