"""Key paths, such as `sensors/front` or `0/joints`, into nested Dict and Tuple observations."""

from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

from gymnasium import spaces

from worldmodel_env.errors import UserError

ROOT_KEY = "pixels"
"""The key of an observation that is neither a Dict nor a Tuple."""


class Subspace(NamedTuple):
    """A space, and the keys and indices that lead to its value in an observation."""

    path: tuple[Any, ...]
    space: spaces.Space[Any]

    @property
    def is_leaf(self) -> bool:
        """Whether the space is neither a Dict nor a Tuple."""
        return not isinstance(self.space, spaces.Dict | spaces.Tuple)

    def list_children(self) -> list[Subspace]:
        """Return the direct subspaces. A leaf has none."""
        if isinstance(self.space, spaces.Dict):
            return [Subspace((*self.path, key), child) for key, child in self.space.items()]
        if isinstance(self.space, spaces.Tuple):
            return [Subspace((*self.path, index), child) for index, child in enumerate(self.space)]
        return []

    def get_value(self, observation: Any) -> Any:
        """Return the element of `observation` that this subspace describes."""
        try:
            for key in self.path:
                observation = observation[key]
        except (LookupError, TypeError) as error:
            raise UserError(
                f"The observation lacks {_join_path(self.path)!r}, which its space declares. "
                "Correct the observation or its space."
            ) from error
        return observation


def list_subspaces(space: spaces.Space[Any]) -> dict[str, Subspace]:
    """Return the subspaces of `space` at every depth, containers included, by key path."""
    root = Subspace((), space)
    if root.is_leaf:
        return {ROOT_KEY: root}
    subspaces: dict[str, Subspace] = {}
    # In breadth-first order, a key that contains a slash takes precedence over the nested path that it spells.
    queue = deque([root])
    while queue:
        for subspace in queue.popleft().list_children():
            subspaces.setdefault(_join_path(subspace.path), subspace)
            queue.append(subspace)
    return subspaces


def index_observations(observations: Any, index: int) -> Any:
    """Return the observation at `index` of a sequence that is stored as nested dicts and tuples of arrays."""
    if isinstance(observations, Mapping):
        return {key: index_observations(value, index) for key, value in observations.items()}
    if isinstance(observations, tuple):
        return tuple(index_observations(value, index) for value in observations)
    return observations[index]


def _join_path(path: tuple[Any, ...]) -> str:
    return "/".join(map(str, path))
