"""The derivatives of rows' log densities in their predictors, for a family that has them in closed form."""

from collections.abc import Iterator, Mapping
from itertools import product

from bayescli.immutable import immutable
from bayescli.language.values import Floats


@immutable(eq=False)
class Slopes(Mapping[tuple[str, str], Floats]):
    """Of a softmax, in one draw. By the predictors' keys, `chances` has the probability of each category and
    `seen` whether it is the row's. `weights` multiplies each row's log density.

    As a mapping it gives the Hessian with its sign turned. Each pair is worked out when it is asked for.
    """

    chances: Mapping[str, Floats]
    seen: Mapping[str, Floats]
    weights: Floats

    @property
    def gradients(self) -> dict[str, Floats]:
        return {key: (self.seen[key] - chance) * self.weights for key, chance in self.chances.items()}

    def __getitem__(self, pair: tuple[str, str]) -> Floats:
        key, other = pair
        return self.weights * self.chances[key] * ((key == other) - self.chances[other])

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return product(self.chances, self.chances)

    def __len__(self) -> int:
        return len(self.chances) ** 2
