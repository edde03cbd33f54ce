"""A program's variables read back as a model's blocks of parameters."""

from collections.abc import Mapping

import numpy as np

from bayescli.engine_records import Draws, Program
from bayescli.language.values import Floats
from bayescli.model.model import Block, Model
from bayescli.model.posterior import Posterior


def reported_variables(model: Model) -> list[str]:
    """A block that the program holds for centred predictors is also there as `<block>_original`."""
    return ["log_prior", *(name for key in model.blocks for name in (key, f"{key}_original"))]


def posterior_of(model: Model, program: Program, draws: Draws) -> Posterior:
    count, variables = draws.sampler["lp__"].size, draws.variables
    blocks = {
        key: _block(block, variables.get(f"{key}_original", variables.get(key)), count)
        for key, block in model.blocks.items()
    }
    log_priors: dict[str, Floats] = {}
    for place, description in enumerate(program.priors):
        log_priors[description] = log_priors.get(description, 0) + variables["log_prior"][:, :, place].ravel()
    return Posterior(model.blocks, blocks, log_priors, draws.sampler)


def point_of(model: Model, variables: Mapping[str, Floats]) -> dict[str, Floats]:
    """One value of each variable as one draw, on the priors' coordinates. Other variables are kept."""
    values = dict(variables)
    for effects in model.effects:
        if effects.correlated:
            values[effects.key("cor")] = values[effects.key("L")] @ values[effects.key("L")].T
    return values | {
        key: _block(block, np.asarray(values.get(key, 0.0))[None, None], 1)
        for key, block in model.blocks.items()
    }


def _block(block: Block, draws: Floats | None, count: int) -> Floats:
    if draws is None or not block.names:
        return np.empty((0, count))
    draws = draws.reshape(count, *draws.shape[2:])
    if block.kind == "cor":
        above, beside = np.triu_indices(draws.shape[1], 1)
        draws = draws[:, above, beside]
    return np.ascontiguousarray(draws.T).reshape(-1, count)
