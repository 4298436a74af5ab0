"""The interface between a greedy search and the model that it refits."""

from abc import ABC, abstractmethod

import numpy as np


class Engine(ABC):
    """A model fitted to the `chosen` groups. A loss is a deviance, or a cross-validated loss."""

    chosen: list[int]

    @abstractmethod
    def loss(self) -> float: ...

    @abstractmethod
    def loss_of(self, groups: list[int]) -> float:
        """The loss of any other set, fitted afresh."""

    @abstractmethod
    def losses_after(self, groups: list[int], adding: bool) -> np.ndarray:
        """The loss after adding or removing each group alone. It may be infinite for one that cannot be best."""

    @abstractmethod
    def move(self, group: int) -> None:
        """Add the group, or remove it if it is chosen."""

    @abstractmethod
    def importance(self) -> np.ndarray:
        """The size of the standardised weights of each chosen group."""
