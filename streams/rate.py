"""A limit on how often something may happen."""

import time


class Rate:
    """Allows `per_second` on average, and `burst` at once."""

    def __init__(self, per_second: float, burst: float) -> None:
        self._per_second, self._burst = per_second, burst
        self._tokens, self._checked = burst, time.monotonic()

    def allows(self) -> bool:
        now = time.monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._checked) * self._per_second)
        self._checked = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True
