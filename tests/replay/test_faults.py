import pytest

from replay.faults import MAX_OVERTAKING, Faults, Wire, disturb
from streams.errors import InputError
from streams.messages import Click, RunStart, Volume


def timeline(runs=2, length=500):
    for start in range(0, runs * length, length):
        yield start, RunStart(participant="p", run=str(start))
        for index in range(start, start + length):
            yield index, Click(time=index)
            yield index + 1, Volume(index=index, tr=1)


def of(kind, timed):
    return [message for _, message in timed if isinstance(message, kind)]


def test_delay_keeps_the_task_in_order_and_the_runs_apart():
    late = list(disturb(timeline(), Faults(delay=3)))
    assert [due for due, _ in late] == sorted(due for due, _ in late)
    assert of(Click, late) == of(Click, timeline())
    indices = [volume.index for volume in of(Volume, late)]
    assert indices != sorted(indices) == list(range(1000))
    assert all(0 <= due - m.index - 1 <= 3 for due, m in late if isinstance(m, Volume))
    assert late[1001][1] == RunStart(participant="p", run="500")


def test_rates_are_as_asked_and_follow_the_seed():
    def lossy(seed):
        return list(disturb(timeline(), Faults(loss=0.1, click_loss=0.3, duplicate=0.5, seed=seed)))

    assert lossy(1) == lossy(1) != lossy(2)
    assert len({volume.index for volume in of(Volume, lossy(1))}) == pytest.approx(900, abs=40)
    assert len(of(Volume, lossy(1))) == pytest.approx(1350, abs=80)
    assert len(of(Click, lossy(1))) == pytest.approx(700, abs=60)


def test_the_wire_repeats_and_reorders_but_loses_nothing():
    numbers = []
    wire = Wire(lambda _, seq: numbers.append(seq), Faults(duplicate=0.3, reorder=0.3))
    for _ in range(300):
        wire.send(Click(time=0))
    wire.release()
    assert set(numbers) == set(range(1, 301))
    assert len(numbers) > 350
    assert 0 < max(max(numbers[: i + 1]) - seq for i, seq in enumerate(numbers)) <= MAX_OVERTAKING


def test_a_percentage_is_refused():
    with pytest.raises(InputError, match=r"--loss is 5\. Give a fraction"):
        Faults(loss=5)
