"""What components share while they declare their parameters."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from typing import Any

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.stan import number
from bayescli.parameters.blocks import Layout, ParameterBlock
from bayescli.parameters.distributions import DISTRIBUTIONS
from bayescli.parameters.prior import Prior
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.tuning import Folding, Sharing, Tuning


@immutable(eq=False)
class ProgramContext:
    """`noises` gives a mean's residual scale, if it has one for all its `rows`, which count by weight.

    The priors' log densities are kept in the draws, so that sensitivity can be checked without refitting.
    Defaults depend on the data, so their numbers go in as data.
    """

    readable = False  # whether the program is for people, and its effects are for the inputs as given

    layout: Layout
    tuning: Tuning | None
    rows: float
    noises: Mapping[str, str]
    has_effects: bool = True
    log_priors: list[tuple[str, str]] = field(default_factory=list)
    _data: dict[str, Any] = field(default_factory=dict)

    def folding(self, key: str) -> Folding | Sharing | None:
        return self.tuning.foldings.get(key) if self.tuning else None

    def add_log_prior(self, description: str, expression: str) -> None:
        self.log_priors.append((description, expression))

    def add_priors(self, default: str, block: ParameterBlock, places: Iterable[int]) -> None:
        """Of some of a vector's elements. Those under one key of the spec make one term."""
        alike: dict[tuple[str, str], list[int]] = {}
        for place in places:
            alike.setdefault((block.priors[place].key, block.priors[place].name), []).append(place)
        for (key, _), own in alike.items():
            variable = block.key + selection(own, len(block.names), scalar=True)
            self.add_prior(key or default, variable, [block.priors[place] for place in own])

    def add_prior(self, description: str, variable: str, priors: Sequence[Prior]) -> None:
        """`priors` are of one distribution, one for each element of the variable."""
        first = priors[0]
        if first.name not in DISTRIBUTIONS:
            return
        arguments = [number(argument) for argument in first.arguments]
        if not first.key:
            names = DISTRIBUTIONS[first.name].parameters.split()
            arguments = [f"prior_{len(self.log_priors) + 1}_{name}" for name in names]
            columns = np.array([prior.arguments for prior in priors]).T
            self._data.update(
                {a: c if len(c) > 1 else float(c[0]) for a, c in zip(arguments, columns, strict=True)}
            )
        given = " | " + ", ".join(arguments) if arguments else ""
        self.add_log_prior(description, f"{first.name}_lpdf({variable}{given})")

    def log_prior_fragment(self) -> Fragment:
        sizes = {name: np.size(value) if np.ndim(value) else None for name, value in self._data.items()}
        return (
            render("log_priors", self._data, terms=self.log_priors, sizes=sizes)
            if self.log_priors
            else Fragment()
        )


def selection(positions: Sequence[int], size: int, scalar: bool = False) -> str:
    """Stan's index for some elements of a vector. With `scalar`, a single one comes out as a number."""
    first, last = positions[0] + 1, positions[-1] + 1
    if scalar and len(positions) == 1:
        return f"[{first}]"
    if len(positions) == size:
        return ""
    if last - first + 1 == len(positions):
        return f"[{first}:{last}]"
    return "[{" + ", ".join(str(position + 1) for position in positions) + "}]"
