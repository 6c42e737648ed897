"""Where the scope is, given every frame so far and the order that anatomy comes in."""

from collections.abc import Sequence

import numpy as np

from appliance.clinical.anatomy import adjoin
from appliance.geometry import Array

# Chosen on the tuning patients of `engines tracking`.
_STAYS_S = 5.0
_LEAP = 0.2  # how likely a move to a far site is, beside one to a neighbour
_LEAST_CHANCE = 1e-4


class SiteFilter:
    """A hidden Markov filter in continuous time, over the sites and a last state for elsewhere."""

    def __init__(self, names: Sequence[str], evidence_s: float) -> None:
        """Frames in a row share their errors, so `evidence_s` of them count as one observation."""
        self._evidence_s = evidence_s
        moves = np.ones((len(names) + 1,) * 2)
        moves[:-1, :-1] = [[1 if adjoin(a, b) else _LEAP for a in names] for b in names]
        np.fill_diagonal(moves, 0)
        self._moves = moves / moves.sum(axis=1, keepdims=True)
        self.reset()

    def reset(self) -> None:
        self._belief = np.full(len(self._moves), 1 / len(self._moves))

    def step(self, span_s: float, chances: Array | None) -> Array:
        """Each site's probability. An unclear frame has no chances, and only lets time pass."""
        staying = np.exp(-span_s / _STAYS_S)
        belief = staying * self._belief + (1 - staying) * (self._belief @ self._moves)
        if chances is not None:
            fit = np.append(chances, max(0, 1 - chances.sum())) + _LEAST_CHANCE
            belief *= fit ** (span_s / self._evidence_s)
        self._belief = belief / belief.sum()
        return np.asarray(self._belief[:-1])
