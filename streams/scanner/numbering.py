"""Works out which volume a part belongs to, where its header does not say."""

import math
from collections import defaultdict

from streams.scanner.parts import Part

Place = tuple[float, ...]
# With no other proof, two volumes must agree, and no new slice position appear for this long.
SETTLE_SECONDS = 2.0


class Numbering:
    """Learns the layout of one series from the parts seen so far, in any order."""

    def __init__(self) -> None:
        self.slices: int | None = None
        self.repeated = False
        self._first: dict[Place, tuple[int | None, int, int]] = {}
        self._grown = 0.0
        self._instance_step = 0
        self._lowest_instance = 1
        self._acquisitions_vary = False
        self._place_of_instance: dict[int, Place] = {}
        self._places_of_volume: dict[tuple[int | None, int], set[Place]] = defaultdict(set)

    def observe(self, part: Part, now: float) -> None:
        if part.place not in self._first:
            self._grown = now
        counters = (part.time, part.instance, part.acquisition)
        time, instance, acquisition = self._first.setdefault(part.place, counters)
        if part.time is None or time is None:
            self.repeated |= (instance, acquisition) != counters[1:]
        else:
            self.repeated |= time != part.time
        self._instance_step = math.gcd(self._instance_step, part.instance - instance)
        self._acquisitions_vary |= acquisition != part.acquisition
        self._lowest_instance = min(self._lowest_instance, part.instance)
        self.slices = part.slices or self.slices or self._proven_slices(part)

    def settle(self, now: float) -> None:
        count = len(self._first)
        if self.slices is None and count > 1 and now - self._grown >= SETTLE_SECONDS:
            full = sum(len(places) == count for places in self._places_of_volume.values())
            self.slices = count if full > 1 else None

    def finish(self, parts: list[Part]) -> None:
        """No more parts will come, so what was seen is all there is."""
        self.slices = self.slices or len(self._first)
        if any(self.time(part, 1) is None for part in parts):
            counts: dict[Place, dict[int, int]] = defaultdict(dict)
            for part in sorted(parts, key=lambda part: part.instance):
                earlier = counts[part.place]
                part.time = earlier.setdefault(part.instance, len(earlier))

    def time(self, part: Part, kinds: int) -> int | None:
        """`kinds` counts the echoes and components that share the instance numbers."""
        if self.slices is None:
            return None
        if part.time is not None:
            return part.time
        if not (self.repeated or (part.is_run and part.acquisition == 1)):
            return None
        files = max(1, self.slices // part.data.shape[2])
        step = files * max(kinds, part.echoes)
        if self._acquisitions_vary and self._instance_step != step:
            return part.acquisition - 1
        if 0 < self._instance_step < files:
            return None  # instances run through time first
        return (part.instance - self._lowest_instance) // min(step, self._instance_step or step)

    def _proven_slices(self, part: Part) -> int | None:
        self._place_of_instance[part.instance] = part.place
        self._places_of_volume[part.time, part.acquisition].add(part.place)
        count = len(self._first)
        if count == 1:
            return 1 if part.most_slices == 1 else None
        # Whether it counts a volume or the run, no volume has more slices than this.
        if count == part.most_slices:
            return count
        if not self.repeated:
            return None
        cycle = [self._place_of_instance.get(number) for number in range(1, count + 2)]
        return count if None not in cycle and len(set(cycle[:-1])) == count else None
