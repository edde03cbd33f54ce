"""A mapping that computes each value when it is first asked for."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

Item = TypeVar("Item")


class Lazy(Mapping[str, Item]):
    """Lets a question need only the columns of the predictors that it reads."""

    def __init__(self, keys: Iterable[str], compute: Callable[[str], Item]) -> None:
        self._keys, self._compute = dict.fromkeys(keys), compute
        self._computed: dict[str, Item] = {}

    def __getitem__(self, key: str) -> Item:
        if key not in self._keys:
            raise KeyError(key)
        if key not in self._computed:
            self._computed[key] = self._compute(key)
        return self._computed[key]

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)
