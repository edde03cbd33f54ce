"""All of a fit but its model and its parameters' draws, as plain data and back."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from bayescli.engine_records import Program
from bayescli.language.values import Floats
from bayescli.model.fitted import Attempt, Convergence, Fitted, Posterior, Problem
from bayescli.model.model import Model


@dataclass(frozen=True, eq=False)
class Provenance:
    """`key` is of all that decides the draws, and `spec` of the part that the user gave.

    `cells` holds, for each imputation that bayescli drew, the values put into each column's gaps.
    """

    key: str
    spec: str
    cells: Sequence[Mapping[str, Floats]]


def packed(
    fits: Sequence[Fitted], cells: Sequence[Mapping[str, Floats]]
) -> tuple[list[dict[str, Any]], Floats]:
    """All arrays go into one run of numbers, and an entry for each fit says where each is."""
    arrays: list[np.ndarray] = []
    end = 0

    def stored(named: Mapping[str, Any]) -> dict[str, Any]:
        nonlocal end
        places = {}
        for name, value in named.items():
            arrays.append(array := np.asarray(value))
            places[name] = [end, end := end + array.size, array.shape, array.dtype.name]
        return places

    entries = [
        {
            "attempts": [asdict(attempt) for attempt in fit.attempts],
            "code": fit.program.code,
            "data": stored(fit.program.data),
            "start": stored(fit.program.start),
            "convergence": stored(vars(fit.convergence)),
            "log_priors": stored(fit.posterior.log_priors),
            "sampler": stored(fit.posterior.sampler),
            "imputed": stored(imputed),
        }
        for fit, imputed in zip(fits, cells or [{}] * len(fits), strict=True)
    ]
    return entries, np.concatenate([array.ravel() for array in arrays], dtype=float)


def arrays_of(entry: dict[str, Any], numbers: Any, part: str) -> dict[str, Any]:
    return {
        name: numbers[start:end].reshape(shape).astype(kind, copy=False)[()]
        for name, (start, end, shape, kind) in entry[part].items()
    }


def unpacked(model: Model, blocks: dict[str, Floats], entry: dict[str, Any], numbers: Floats) -> Fitted:
    arrays = partial(arrays_of, entry, numbers)
    attempts = tuple(
        Attempt(**{**attempt, "problems": tuple(Problem(**problem) for problem in attempt["problems"])})
        for attempt in entry["attempts"]
    )
    posterior = Posterior(model.layout, blocks, arrays("log_priors"), arrays("sampler"))
    program = Program(entry["code"], arrays("data"), arrays("start"))
    return Fitted(model, posterior, Convergence(**arrays("convergence")), program, attempts)
