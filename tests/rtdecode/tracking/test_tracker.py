"""What the engine says about a run, and that it depends only on the past."""

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from rtdecode.engine import Engine, drive
from streams.messages import Click, EpisodeEnd, RunStart, State, Steps, Trigger, Volume
from tests.support.core import held_out, labels, messages, model, notices, play, steps

MODELS = [("memory-game", "01"), ("memory-game-paper", "01"), ("memory-game", None)]


def accuracy(outputs, run=None, stage="smoothed"):
    return np.mean(np.array(labels(outputs, stage)) == (run or held_out()).events(True).label)


def positions(inputs, kind):
    return [i for i, message in enumerate(inputs) if isinstance(message, kind)]


@pytest.mark.parametrize("which", MODELS)
def test_every_step_gets_each_label_once_and_commits_are_legal(which):
    fitted, events = model(*which), held_out().events(labels=True)
    outputs = play(messages(), fitted)
    assert notices(outputs) == []
    for stage in ("live", "smoothed", "offline"):
        assert [step.index for step in steps(outputs, stage)] == list(range(len(events)))
        np.testing.assert_allclose([s.onset for s in steps(outputs, stage)], events.onset)
    for stage in ("smoothed", "offline"):
        said = np.array([fitted.categories.index(name) for name in labels(outputs, stage)])
        ends = [fitted.states.path(said[events.episode == game])[-1] for game in (0, 1)]
    assert fitted.states.final[fitted.states.target[ends]].all()
    for state in (output for output in outputs if isinstance(output, State) and output.category):
        assert sum(state.probabilities.values()) == pytest.approx(1)
        assert not state.next or sum(state.next.values()) == pytest.approx(1)


@pytest.mark.parametrize("which", MODELS)
@pytest.mark.parametrize("seed", range(3))
def test_changing_the_future_never_changes_an_earlier_output(which, seed):
    rng, inputs = np.random.default_rng(seed), messages()
    cut = rng.integers(40, len(inputs) - 40)
    changed = inputs[:cut] + [
        replace(m, data=m.data * rng.uniform(0.98, 1.02, m.data.shape))
        if isinstance(m, Volume)
        else replace(m, time=m.time + 0.1)
        for m in inputs[cut:]
    ]
    first, second = (
        [engine.handle(message) for message in stream]
        for engine, stream in ((Engine(model(*which)), inputs), (Engine(model(*which)), changed))
    )
    assert first[:cut] == second[:cut]
    assert first[cut:] != second[cut:]


def test_true_labels_on_clicks_are_never_read():
    lying = [replace(m, label="match") if isinstance(m, Click) else m for m in messages()]
    assert play(lying) == play(messages())


def test_live_waits_for_the_lag_and_smoothed_for_two_more_turns():
    engine, scans, n_live = Engine(model()), 0, 0
    for message in messages():
        scans += isinstance(message, Volume)
        for output in engine.handle(message):
            if isinstance(output, Steps) and output.stage == "live":
                last = output.steps[-1]
                assert scans == np.ceil((last.onset + last.duration) / 1.5 - 1e-6) + 3
                n_live = last.index + 1
            elif isinstance(output, Steps) and output.stage == "smoothed" and n_live < 24:
                assert n_live - output.steps[0].index == 9


@pytest.mark.parametrize("which", MODELS)
@pytest.mark.parametrize("order", ["clicks first", "volumes first", "shuffled"])
def test_labels_do_not_depend_on_the_order_of_arrival(which, order):
    start, trigger, *rest, end = inputs = messages()
    volumes = [m for m in rest if isinstance(m, Volume)]
    events = [m for m in rest if not isinstance(m, Volume)]
    if order == "shuffled":
        rng = np.random.default_rng(1)
        late = sorted(volumes * 2, key=lambda volume: volume.index + rng.uniform(0, 20))
        is_event = rng.permutation(len(late) + len(events)) < len(events)
        rest = [(events if event else late).pop(0) for event in is_event]
    else:
        rest = events + volumes if order == "clicks first" else volumes + events
    expected, found = play(inputs, model(*which)), play([start, trigger, *rest, end], model(*which))
    for stage in ("live", "smoothed", "offline"):
        assert steps(found, stage) == steps(expected, stage)


def test_the_senders_clock_may_start_anywhere():
    epoch = [replace(m, time=m.time + 1.8e9) if hasattr(m, "time") else m for m in messages()]
    assert labels(play(epoch)) == labels(play(messages()))


@pytest.mark.parametrize("which", MODELS[:2])
def test_a_lost_click_is_announced_and_the_next_episode_is_unaffected(which):
    inputs = messages()
    whole = play(inputs, model(*which))
    del inputs[positions(inputs, Click)[7]]
    outputs = play(inputs, model(*which))
    assert ("warning", "incomplete_turn") in notices(outputs)
    if which[0] == "memory-game":  # The paper's evidence blurs neighbouring steps too much for it.
        assert {("alarm", "out_of_step"), ("cleared", "out_of_step")} <= set(notices(outputs))
    before, after = ([s.category for s in steps(o) if s.episode == 1] for o in (whole, outputs))
    assert after == before


def test_a_groups_model_learns_nothing_from_a_game_with_a_lost_click():
    spoiled, engine = messages(held_out(1)), Engine(model(subject=None))
    del spoiled[positions(spoiled, EpisodeEnd)[0] + 1 : -1]
    del spoiled[positions(spoiled, Click)[7]]
    list(drive(engine, spoiled))
    assert steps(drive(engine, messages())) == steps(play(messages(), model(subject=None)))


def test_a_doubled_click_is_ignored_and_a_late_one_is_announced():
    inputs = messages()
    at = positions(inputs, Click)[4]
    doubled = play(
        [*inputs[: at + 1], replace(inputs[at], time=inputs[at].time + 0.002), *inputs[at + 1 :]]
    )
    assert notices(doubled) == [("warning", "doubled_click")]
    assert steps(doubled) == steps(play(inputs))
    inputs[at] = replace(inputs[at], time=1.0)
    assert ("warning", "late_event") in notices(play(inputs))
    assert len(steps(play(inputs))) == len(steps(doubled))


def test_an_abandoned_game_is_not_forced_to_the_end():
    inputs = messages()
    at = positions(inputs, Click)[15]
    outputs = play(
        [
            *inputs[:at],
            EpisodeEnd(time=inputs[at].time),
            *filter(lambda m: isinstance(m, Volume), inputs[at:]),
        ]
    )
    assert ("warning", "unfinished_episode") in notices(outputs)
    assert len(steps(outputs, "offline")) == 15


def test_with_no_scanner_it_decodes_from_clicks_and_says_so():
    outputs = play([m for m in messages() if not isinstance(m, Volume | Trigger)])
    assert notices(outputs) == [("info", "clicks_only")]
    assert all(output.degraded for output in outputs if isinstance(output, State))
    assert 0.45 < accuracy(outputs) < accuracy(play(messages()))


@pytest.mark.parametrize("size", [0.5, 3.0])
def test_scans_that_hold_only_noise_are_not_believed(size):
    rng = np.random.default_rng(0)
    noisy = [
        replace(m, data=rng.normal(1000, 10 * size, m.data.shape)) if isinstance(m, Volume) else m
        for m in messages()
    ]
    outputs = play(noisy)
    assert msgspec.json.encode(outputs)
    blind = play([m for m in messages() if not isinstance(m, Volume | Trigger)])
    assert np.mean(np.array(labels(outputs, "live")) == labels(blind, "live")) > 0.85
    assert np.mean([o.degraded for o in outputs if isinstance(o, State) and o.category]) > 0.8


def test_a_groups_model_adapts_to_one_participant_and_forgets_them_for_the_next():
    def later_run(first_participant):
        engine = Engine(model(subject=None))
        for number in (1, 2):
            start, *rest = messages(held_out(number))
            list(drive(engine, [replace(start, participant=first_participant), *rest]))
        return list(drive(engine, messages()))

    def log_score(outputs):
        pairs = zip(steps(outputs), held_out().events(True).label, strict=True)
        return np.mean([np.log(step.probabilities[true]) for step, true in pairs])

    fresh = play(messages(), model(subject=None))
    assert log_score(later_run("01")) > log_score(fresh) + 0.05
    assert steps(later_run("someone else")) == steps(fresh)


def test_a_checkpoint_carries_all_that_was_learned():
    engine, restored = Engine(model(subject=None)), Engine(model(subject=None))
    engine.handle(RunStart(participant="01", run="empty"))
    assert engine.checkpoint() is None
    list(drive(engine, messages(held_out(1))))
    restored.restore(engine.checkpoint())
    outputs = [msgspec.json.encode(list(drive(e, messages()))) for e in (engine, restored)]
    assert outputs[0] == outputs[1]
