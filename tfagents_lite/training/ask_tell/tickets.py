"""Know which decisions have been told, also when a queue delivers copies of them."""

import itertools
import uuid
from collections import defaultdict

import numpy as np

from tfagents_lite.core.state import Arrays

# A loaded agent has a series of its own, since others may have asked on after its checkpoint.
Ticket = tuple[str, int]  # a series, and a number in it


class Tickets:
    """It keeps one bit for each decision."""

    def __init__(self) -> None:
        self._series, self._numbers = uuid.uuid4().hex, itertools.count()
        self._told: dict[str, bytearray] = defaultdict(bytearray)

    def issue(self) -> Ticket:
        return self._series, next(self._numbers)

    def is_told(self, ticket: Ticket) -> bool:
        bits, (place, bit) = self._told[ticket[0]], divmod(ticket[1], 8)
        return place < len(bits) and bool(bits[place] >> bit & 1)

    def mark_told(self, ticket: Ticket) -> None:
        bits, (place, bit) = self._told[ticket[0]], divmod(ticket[1], 8)
        bits.extend(bytes(max(place + 1 - len(bits), 0)))
        bits[place] |= 1 << bit

    def snapshot(self) -> Arrays:
        return {series: np.array(bits, np.uint8) for series, bits in self._told.items()}

    def restore(self, arrays: Arrays) -> None:
        self._told.update({series: bytearray(bits) for series, bits in arrays.items()})
