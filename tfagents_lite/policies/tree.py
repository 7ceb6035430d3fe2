"""The statistics of one tree search. It knows neither environments nor networks."""

import math
from typing import Any


class Node:
    """A state that the search has reached. A node without `priors` has ended its episode."""

    __slots__ = ("children", "earned", "payload", "priors", "totals", "value", "visits", "weight")

    def __init__(
        self, payload: Any, priors: list[float] | None, earned: float, weight: float, value: float
    ):
        self.payload, self.priors = payload, priors
        self.earned, self.weight = earned, weight  # the discounted reward so far, and its discount
        self.value = value  # of the whole episode from the root, as first estimated here
        count = len(priors or ())
        self.children: list[Any] = [None] * count
        self.visits, self.totals = [0] * count, [0.0] * count


Path = list[tuple[Node, int]]
_WAITING = object()  # in place of a child that is being made


class Tree:
    """Descends by Q + c sqrt(N) P / (1 + N(a)), with Q scaled to the range of values seen.

    Several descents may wait for their leaves at once. Each counts as a visit of the usual
    worth in the meantime, which spreads them out. An action not yet tried is worth its node.
    """

    def __init__(self, root: Node, exploration: float):
        self.root, self._exploration = root, exploration
        self.simulations = 0
        self._low = self._high = root.value

    def descend(self, count: int) -> list[tuple[Path, list[float]]]:
        """Make up to `count` simulations. Return those that wait for a new leaf."""
        waiting = []
        for _ in range(count):
            path, guesses, node = [], [], self.root
            while node is not None and node.priors is not None:
                action, guess = self._choose(node)
                if action < 0:
                    return waiting
                path.append((node, action))
                guesses.append(guess)
                node = node.children[action]
            self.simulations += 1
            if node is None:
                path[-1][0].children[action] = _WAITING
                waiting.append((path, guesses))
            for (parent, action), guess in zip(path, guesses, strict=True):
                parent.visits[action] += 1
                parent.totals[action] += guess if node is None else node.value
        return waiting

    def attach(self, path: Path, guesses: list[float], leaf: Node) -> None:
        path[-1][0].children[path[-1][1]] = leaf
        self._low, self._high = min(self._low, leaf.value), max(self._high, leaf.value)
        for (node, action), guess in zip(path, guesses, strict=True):
            node.totals[action] += leaf.value - guess

    def best_action(self) -> int:
        """The most visited; of those the one with the highest value."""
        root = self.root
        return max(range(len(root.visits)), key=lambda a: (root.visits[a], root.totals[a]))

    def _choose(self, node: Node) -> tuple[int, float]:
        """The best action that is legal and not waiting, or -1, and its value."""
        bonus = self._exploration * math.sqrt(sum(node.visits) + 1)
        bonus *= (self._high - self._low) or 1.0  # the same as scaling every Q
        chosen, chosen_value, best = -1, 0.0, -math.inf
        for action, prior in enumerate(node.priors or ()):
            if prior and node.children[action] is not _WAITING:
                visits = node.visits[action]
                value = node.totals[action] / visits if visits else node.value
                score = value + bonus * prior / (1 + visits)
                if score > best:
                    chosen, chosen_value, best = action, value, score
        return chosen, chosen_value
