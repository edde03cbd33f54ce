"""What passes between the Stan layer and the engines."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bayescli.language.values import Floats


@dataclass(frozen=True, eq=False)
class Program:
    """Stan code, its data, and a plausible value of each parameter, on the scale it is declared on."""

    code: str
    data: Mapping[str, Any]
    start: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Run:
    """How to run NUTS once. `metric` (dense or diagonal) and `starts` are on the unconstrained scale."""

    seed: int
    chains: int
    draws: int
    warmup: int
    adapt_delta: float
    max_treedepth: int
    thin: int = 1
    metric: Floats | None = None
    starts: Floats | None = None


@dataclass(frozen=True, eq=False)
class Draws:
    """Stan's variables, each shaped (chains, draws, ...), and the sampler's statistics by Stan's names."""

    variables: Mapping[str, Floats]
    sampler: Mapping[str, Floats]
