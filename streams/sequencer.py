"""Turns what each sender's network delivers into each input once, in order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from streams.codec import Buffer
from streams.messages import Cause, Input, Notice

REORDER_SECONDS = 5.0
MAX_PENDING = 1024  # per sender: inputs held for an earlier one, or not yet decoded
MAX_QUEUED = 8192
MAX_QUEUED_BYTES = 256 * 1024**2
MAX_SENDERS = 1024


@dataclass(slots=True)
class Entry:
    """A place in a sender's sequence: an input, or a notice of why there is none."""

    sender: str
    seq: int
    message: Input | None = None
    frames: Sequence[Buffer] = ()
    arrived: float = 0.0
    notice: Notice | None = None
    position: int | None = None  # in the recording
    on_file: bool = False  # a resume can read it again from the export folder

    @property
    def size(self) -> int:
        return sum(map(len, self.frames))


@dataclass(slots=True)
class Progress:
    """How far one sender's inputs have come: released, then acknowledged, then handled."""

    released: int = 0
    acked: int = 0
    handled: int = 0
    stored: bool = True
    held: dict[int, Entry] = field(default_factory=dict)
    waiting_since: float = 0.0
    seen: float = 0.0


class Sequencer:
    """Calls `release` with each entry in its turn. `acked` is the state of an earlier life."""

    def __init__(self, release: Callable[[Entry], None], acked: Mapping[str, int]) -> None:
        self._release = release
        self.senders = {name: Progress(seq, seq, seq) for name, seq in acked.items()}
        self.gaps = 0
        self.queued = self._queued_bytes = self._held = self._held_bytes = 0

    def offer(self, entry: Entry, now: float) -> bool:
        """False if there is no room, and the sender must try again. A repeat is ignored."""
        sender = self._sender(entry.sender, now)
        if sender is None:
            return False
        if entry.seq <= sender.released or entry.seq in sender.held:
            return True
        in_turn = entry.seq == sender.released + 1
        if in_turn or not sender.held:
            sender.waiting_since = now
        if not self._has_room(sender, entry, in_turn):
            return False
        sender.held[entry.seq] = entry
        self._held += 1
        self._held_bytes += entry.size
        self._drain(sender)
        return True

    def skip_to(self, name: str, acked: int, now: float) -> None:
        """The sender will not send inputs up to `acked` again, so they are not waited for."""
        known = name in self.senders
        if not (known or acked) or (sender := self._sender(name, now)) is None:
            return
        if not known:  # an earlier service took those inputs
            sender.released = sender.acked = sender.handled = acked
        while sender.released < acked:
            self._give_up(name, sender, min(acked + 1, min(sender.held, default=acked + 1)))

    def expire(self, now: float) -> None:
        """Gives up each gap that has stood for the whole window."""
        for name, sender in self.senders.items() if self._held else ():
            if sender.held and now - sender.waiting_since > REORDER_SECONDS:
                self._give_up(name, sender, min(sender.held))
                sender.waiting_since = now

    def finish(self, entry: Entry) -> None:
        """Frees the room of a released entry once it has been handled."""
        self.senders[entry.sender].handled = entry.seq
        self.queued -= 1
        self._queued_bytes -= entry.size

    def _has_room(self, sender: Progress, entry: Entry, in_turn: bool) -> bool:
        # Held entries have room of their own, so they never shut out the one they wait for.
        if in_turn:
            count, size, ahead = self.queued, self._queued_bytes, entry.seq - sender.handled
        else:
            count, size = self._held, self._held_bytes
            ahead = entry.seq - sender.released if sender.released else len(sender.held)
        return count < MAX_QUEUED and size < MAX_QUEUED_BYTES and ahead <= MAX_PENDING

    def _give_up(self, name: str, sender: Progress, until: int) -> None:
        first, last = sender.released + 1, until - 1
        lost = f"Input {first}" if first == last else f"Inputs {first} to {last}"
        text = f"{lost} of {name!r} never arrived. Decoding goes on without."
        notice = Notice(level="warning", code="input_lost", text=text, cause=Cause(name, first))
        self.gaps += 1
        self._pass_on(sender, Entry(name, last, notice=notice))
        self._drain(sender)

    def _drain(self, sender: Progress) -> None:
        while entry := sender.held.pop(sender.released + 1, None):
            self._held -= 1
            self._held_bytes -= entry.size
            self._pass_on(sender, entry)

    def _pass_on(self, sender: Progress, entry: Entry) -> None:
        sender.released = entry.seq
        self.queued += 1
        self._queued_bytes += entry.size
        self._release(entry)

    def _sender(self, name: str, now: float) -> Progress | None:
        if name not in self.senders:
            if len(self.senders) >= MAX_SENDERS and not self._forget_some():
                return None
            self.senders[name] = Progress()
        self.senders[name].seen = now
        return self.senders[name]

    def _forget_some(self) -> bool:
        """Idle senders go, those that sent the least first, so a flood of names spares a task."""
        idle = sorted(
            (min(sender.released, 2), sender.seen, name)
            for name, sender in self.senders.items()
            if sender.handled == sender.released and not sender.held
        )
        for *_, name in idle[: (len(idle) + 1) // 2]:
            del self.senders[name]
        return bool(idle)
