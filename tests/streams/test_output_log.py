import pytest

from streams.messages import Notice, Quality, Session, Steps
from streams.output_log import RECENT_OUTPUTS, OutputLog


def session(run_number=1, phase="running", participant="p"):
    return Session(phase=phase, participant=participant, run="r", run_number=run_number)


def quality():
    return Quality(
        index=0, motion=None, framewise_displacement=None, dvars=0, spike=False, weight=1
    )


def steps():
    return Steps(stage="smoothed", steps=[], status="committed")


def notice(level, code):
    return Notice(level=level, code=code, text="")


def filled(*outputs, add=OutputLog.append, log=None):
    log = log or OutputLog("recording")
    for output in outputs:
        output.seq = log.last + 1
        add(log, output, str(output.seq).encode())
    return log


def read_all(log, cursor, limit=100):
    found = []
    while batch := log.read(cursor, limit):
        assert len(batch) <= limit
        assert all(frame == str(seq).encode() for seq, frame in batch)
        found += [seq for seq, _ in batch]
    return found


@pytest.mark.parametrize("limit", [1, 2, 100])
def test_a_late_joiner_gets_what_still_holds_or_the_whole_run(limit):
    log = filled(
        *[session(1), steps()],
        *[session(2), quality(), steps(), notice("alarm", "a"), notice("alarm", "b")],
        *[notice("cleared", "a"), quality(), steps()],
    )
    assert read_all(log, log.cursor(), limit) == [3, 5, 7, 9, 10]
    assert read_all(log, log.cursor(history=True), limit) == list(range(3, 11))


def test_a_subscriber_far_behind_still_gets_every_committed_step():
    log = filled(session(), steps(), quality(), steps())
    cursor = log.cursor(log.stream, after=2)
    filled(*[quality() for _ in range(RECENT_OUTPUTS + 5)], log=log)
    assert read_all(log, cursor) == [4, *range(10, log.last + 1)]


def test_a_cursor_ahead_of_the_recording_goes_back_to_where_it_resumed():
    log = filled(session(), steps(), add=OutputLog.restore)
    filled(steps(), steps(), log=log)
    assert read_all(log, log.cursor("recording.earlier", after=1)) == [2, 3, 4]
    assert read_all(log, log.cursor("recording.earlier", after=3)) == [3, 4]


def test_the_next_participants_tutor_gets_nothing_of_the_last():
    log = filled(session(), steps(), session(phase="ended"), session(1, "idle", "next"))
    assert read_all(log, log.cursor(history=True)) == [4]
