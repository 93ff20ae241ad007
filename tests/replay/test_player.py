import pytest

from replay.player import play
from streams.messages import Click


def sending_times(dues, **options):
    """On a clock that moves only by waiting, and by 0.3 s for each message sent."""
    now, times = [100.0], []

    def idle(seconds):
        now[0] += max(seconds, 1e-9)

    def send(_):
        times.append(now[0] - 100)
        idle(0.3)

    messages = [(due, Click(time=due)) for due in dues]
    played = play(messages, send, idle=idle, clock=lambda: now[0], **options)
    return times, played.latest


@pytest.mark.parametrize(
    ("options", "times", "latest"),
    [
        ({}, [0, 0.3, 2, 4, 6], 0.3),
        ({"speed": 2}, [0, 0.3, 1, 2, 3], 0.3),
        ({"speed": 0}, [0, 0.3, 0.6, 0.9, 1.2], 0),
        ({"start": 3}, [0, 0.3, 0.6, 1.9, 3.9], 0),
    ],
)
def test_slow_sending_does_not_add_up(options, times, latest):
    assert sending_times([0, 0, 2, 4, 6], **options) == (
        pytest.approx(times),
        pytest.approx(latest, abs=1e-6),
    )
