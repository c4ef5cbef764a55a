"""What each action costs, and which one is the cheapest."""

from dataclasses import dataclass

import numpy as np

ACTIONS = ("allow", "review", "block")
ALLOW, REVIEW, BLOCK = range(3)


@dataclass(frozen=True)
class Costs:
    """Costs are per row. An action without one costs infinity, and is never taken. Reviews are assumed right."""

    missed: np.ndarray
    review: np.ndarray
    wrong_block: np.ndarray

    def expected(self, chances: np.ndarray) -> np.ndarray:
        """Return the expected costs, with a column per action."""
        blocking = np.where(np.isinf(self.wrong_block), np.inf, (1 - chances) * np.nan_to_num(self.wrong_block))
        return np.stack([chances * self.missed, self.review, blocking], axis=1)

    def incurred(self, actions: np.ndarray, is_fraud: np.ndarray) -> np.ndarray:
        """A rule may take an action that has no stated cost; that counts as free."""
        return np.nan_to_num(self.expected(is_fraud * 1.0), posinf=0)[np.arange(len(actions)), actions]

    def cheapest(self, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the better of allowing and blocking, and what a review would save over it."""
        allowing, reviewing, blocking = self.expected(chances).T
        return np.where(blocking < allowing, BLOCK, ALLOW), np.minimum(allowing, blocking) - reviewing
