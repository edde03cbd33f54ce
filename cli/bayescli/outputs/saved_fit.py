"""All of a fit but its model and its parameters' draws, as plain data and back."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from bayescli.engine_records import Program
from bayescli.language.values import Floats
from bayescli.model.fitted import Attempt, Convergence, Fitted, Problem
from bayescli.model.model import Model
from bayescli.model.posterior import Posterior


def packed(fits: Sequence[Fitted]) -> tuple[list[dict[str, Any]], Floats]:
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
        }
        for fit in fits
    ]
    return entries, np.concatenate([array.ravel() for array in arrays], dtype=float)


def unpacked(model: Model, blocks: dict[str, Floats], entry: dict[str, Any], numbers: Floats) -> Fitted:
    def arrays(part: str) -> dict[str, Any]:
        return {
            name: numbers[start:end].reshape(shape).astype(kind, copy=False)[()]
            for name, (start, end, shape, kind) in entry[part].items()
        }

    attempts = tuple(
        Attempt(**{**attempt, "problems": tuple(Problem(**problem) for problem in attempt["problems"])})
        for attempt in entry["attempts"]
    )
    posterior = Posterior(model.blocks, blocks, arrays("log_priors"), arrays("sampler"))
    program = Program(entry["code"], arrays("data"), arrays("start"))
    return Fitted(model, posterior, Convergence(**arrays("convergence")), program, attempts)
