from hypothesis import given, settings
from hypothesis import strategies as st

from streams.sequencer import MAX_PENDING, MAX_SENDERS, REORDER_SECONDS, Entry, Sequencer


def sequencer_after(*numbers, acked=None):
    released = []
    sequencer = Sequencer(released.append, acked or {})
    for seq in numbers:
        assert sequencer.offer(Entry("a", seq), now=0)
    return sequencer, released


def numbers(released):
    return [entry.notice.code if entry.notice else entry.seq for entry in released]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.permutations([*range(1, 30), *range(1, 30, 3)]))
def test_any_order_with_repeats_comes_out_once_and_in_order(arrivals):
    assert numbers(sequencer_after(*arrivals)[1]) == list(range(1, 30))


def test_a_gap_is_given_up_with_a_notice_only_after_the_window():
    sequencer, released = sequencer_after(1, 4, 5)
    sequencer.expire(REORDER_SECONDS - 0.1)
    assert numbers(released) == [1]
    sequencer.expire(REORDER_SECONDS + 0.1)
    sequencer.offer(Entry("a", 2), now=REORDER_SECONDS + 1)
    assert numbers(released) == [1, "input_lost", 4, 5]
    assert "2 to 3" in released[1].notice.text


def test_a_sender_that_outlived_an_earlier_service_is_not_waited_for():
    sequencer, released = sequencer_after()
    sequencer.skip_to("a", 56, now=0)
    sequencer.offer(Entry("a", 57), now=0)
    assert numbers(released) == [57]


def test_acknowledged_inputs_that_the_recording_lacks_are_reported():
    sequencer, released = sequencer_after(5, 8, acked={"a": 2})
    sequencer.skip_to("a", 7, now=0)
    assert numbers(released) == ["input_lost", 5, "input_lost", 8]


def test_a_wild_number_cannot_make_later_inputs_look_like_repeats():
    sequencer, released = sequencer_after(1)
    assert not sequencer.offer(Entry("a", 2**50), now=0)
    sequencer.expire(60)
    sequencer.offer(Entry("a", 2), now=60)
    assert numbers(released) == [1, 2]


def test_one_flooding_sender_is_turned_away_and_others_are_not():
    sequencer, released = sequencer_after(*range(1, MAX_PENDING + 1))
    assert not sequencer.offer(Entry("a", MAX_PENDING + 1), now=0)
    assert sequencer.offer(Entry("b", 1), now=0)
    sequencer.finish(released[0])
    assert sequencer.offer(Entry("a", MAX_PENDING + 1), now=0)


def test_a_flood_of_names_is_forgotten_before_a_working_sender():
    sequencer, released = sequencer_after(acked={"task": 9})
    for name in range(3 * MAX_SENDERS):
        sequencer.offer(Entry(str(name), 1), now=1)
        sequencer.finish(released.pop())
    assert len(sequencer.senders) <= MAX_SENDERS
    assert sequencer.senders["task"].released == 9
