"""The published outputs that subscribers may still need, in bounded memory."""

import uuid
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass

from streams.messages import Notice, Output, Session, Steps

RECENT_OUTPUTS = 10_000


@dataclass(slots=True)
class Cursor:
    """A subscriber's place. Up to `summary_until` it gets only the outputs that still hold."""

    after: int = 0
    summary_until: int = 0


class OutputLog:
    """Keeps the most recent outputs, and those of the current run that nothing has superseded.

    `stream` is "<recording>.<life>", so that a cursor from before a restart is recognised.
    """

    def __init__(self, recording: str) -> None:
        self.stream = f"{recording}.{uuid.uuid4().hex[:8]}"
        self.last = 0
        self.session: Session | None = None
        self._recording = recording
        self._resumed_at = self._before_run = 0
        self._recent: deque[bytes] = deque(maxlen=RECENT_OUTPUTS)
        self._lasting: dict[Hashable, tuple[int, bytes]] = {}  # in order of seq

    def append(self, output: Output, frame: bytes) -> None:
        if output.seq != self.last + 1:
            self._recent.clear()
        self.last = output.seq
        self._recent.append(frame)
        if isinstance(output, Session):
            if self.session is None or _visit(self.session) != _visit(output):
                self._begin_run(output)
            self.session = output
        key = _supersedes(output)
        self._lasting.pop(key, None)
        if key is not None and not (isinstance(output, Notice) and output.level == "cleared"):
            self._lasting[key] = (output.seq, frame)

    def restore(self, output: Output, frame: bytes) -> None:
        """Appends an output of an earlier life."""
        self.append(output, frame)
        self._resumed_at = self.last

    def cursor(self, stream: str = "", after: int = 0, history: bool = False) -> Cursor:
        """Where a subscriber goes on that has read up to `after` of `stream`, or is new."""
        if stream == self.stream:
            return Cursor(min(after, self.last))
        if stream.partition(".")[0] == self._recording:
            return Cursor(min(after, self._resumed_at))
        return Cursor(self._before_run, 0 if history else self.last)

    def read(self, cursor: Cursor, limit: int) -> list[tuple[int, bytes]]:
        """Up to `limit` numbered frames. Advances `cursor` past them."""
        found: list[tuple[int, bytes]] = []
        summary_until = max(cursor.summary_until, self.last - len(self._recent))
        if cursor.after < summary_until and limit:
            found = [
                old for old in self._lasting.values() if cursor.after < old[0] <= summary_until
            ]
            if len(found) > limit:
                cursor.after = found[limit - 1][0]
                return found[:limit]
            cursor.after = summary_until
        end = min(self.last, cursor.after + limit - len(found))
        found += [(n, self._recent[n - self.last - 1]) for n in range(cursor.after + 1, end + 1)]
        cursor.after = end
        return found

    def _begin_run(self, session: Session) -> None:
        same_run = self.session is None or self.session.run_number == session.run_number
        self._lasting = {
            key: kept for key, kept in self._lasting.items() if same_run and isinstance(key, tuple)
        }
        self._before_run = min((seq for seq, _ in self._lasting.values()), default=session.seq) - 1


def _visit(session: Session) -> tuple[int, str | None]:
    """What must stay the same for outputs to be kept. A run may be named after it has begun."""
    return session.run_number, session.participant if session.phase == "idle" else None


def _supersedes(output: Output) -> Hashable:
    """Outputs with one key replace each other. None is for those of passing interest."""
    if isinstance(output, Notice):
        return ("alarm", output.code) if output.level in ("alarm", "cleared") else None
    if isinstance(output, Steps):
        return output.seq if output.status == "committed" else None
    if isinstance(output, Session):
        return output.phase
    return type(output)
