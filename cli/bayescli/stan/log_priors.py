"""The priors' log densities, kept in the draws so that sensitivity can be checked without refitting."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayescli.language.stan import number
from bayescli.model.priors.distributions import DISTRIBUTIONS
from bayescli.model.priors.prior import Prior
from bayescli.stan.fragment import Fragment, render


@dataclass
class LogPriors:
    """Collects one term for each prior. Defaults depend on the data, so their numbers go in as data."""

    terms: list[tuple[str, str]] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)

    def add_term(self, description: str, expression: str) -> None:
        self.terms.append((description, expression))

    def add(self, description: str, variable: str, priors: Sequence[Prior]) -> None:
        """`priors` are of one distribution, one for each element of the variable."""
        first = priors[0]
        if first.name not in DISTRIBUTIONS:
            return
        arguments = [number(argument) for argument in first.arguments]
        if not first.key:
            names = DISTRIBUTIONS[first.name].parameters.split()
            arguments = [f"prior_{len(self.terms) + 1}_{name}" for name in names]
            columns = np.array([prior.arguments for prior in priors]).T
            self.data |= {
                a: c if len(c) > 1 else float(c[0]) for a, c in zip(arguments, columns, strict=True)
            }
        given = " | " + ", ".join(arguments) if arguments else ""
        self.add_term(description, f"{first.name}_lpdf({variable}{given})")

    def add_each(self, default: str, vector: str, size: int, priors: dict[int, Prior]) -> None:
        """The priors of some of a vector's elements. Those under one key of the spec make one term."""
        by_key: dict[tuple[str, str], list[int]] = {}
        for position, prior in priors.items():
            by_key.setdefault((prior.key, prior.name), []).append(position)
        for (key, _), positions in by_key.items():
            variable = vector + selection(positions, size, scalar=True)
            self.add(key or default, variable, [priors[position] for position in positions])

    def fragment(self) -> Fragment:
        sizes = {name: np.size(value) if np.ndim(value) else None for name, value in self.data.items()}
        return render("log_priors", self.data, terms=self.terms, sizes=sizes) if self.terms else Fragment()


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
