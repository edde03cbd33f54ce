"""Data sets simulated from a model's priors, and where the truth falls in the fit to each."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from bayescli.analysis.calibration.records import Trial
from bayescli.analysis.loo.row_pass import over_blocks
from bayescli.analysis.predictive_checks import simulate
from bayescli.analysis.summaries import main_names, summarise
from bayescli.errors import NOWHERE, UserError
from bayescli.language.values import Floats
from bayescli.limits import LARGEST_COUNT
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.model.outcome import Observed
from bayescli.model.outcome.transform import Transform
from bayescli.parameters.blocks import Blocks
from bayescli.slicing import evenly_spaced

RANKS = 100
LOG_LIKELIHOOD = "log-likelihood"
_LARGEST_NUMBER = 1e100


def generative(model: Model) -> Model:
    """The model of the outcome as it is modelled: sqrt(y) can be simulated below 0, and no y gives that."""
    if (model.rows.row_weights != 1).any():
        problem = "weights() multiply the likelihood, so no way of simulating these rows matches the model"
        place = model.outcomes[0].left.calls["weights"].place
        raise UserError(place, problem, "Calibrate the model without weights().")
    parts = tuple(
        replace(part, outcome=replace(part.outcome, transform=Transform())) for part in model.joint.parts
    )
    return replace(model, joint=replace(model.joint, parts=parts)).observing(
        [replace(observed, y=observed.modelled) for observed in model.rows.outcomes]
    )


def simulated(model: Model, truth: Blocks, rng: np.random.Generator) -> list[Observed]:
    """`truth` is one draw of the priors. An outcome that is also a predictor stays as it is in that role."""
    found, generators = [], [*(deepcopy(rng) for _ in model.outcomes[1:]), rng]
    for own, generator in zip(model.by_outcome, generators, strict=True):
        family, y = own.outcome.family, simulate(own, own.rows, truth, generator)[0].astype(float)
        largest = LARGEST_COUNT if family.discrete else _LARGEST_NUMBER
        if not (family.support.holds(y) & (np.abs(y) <= largest)).all():
            raise UserError(NOWHERE, "the priors gave outcomes too large or too small to compute with")
        found.append(own.outcome.with_outcome(own.rows.observed, y))
    return found


def tested_names(prior: Fitted) -> list[str]:
    """The main parameters that are free to vary. The log-likelihood speaks for the group effects."""
    return [name for name in main_names(prior.posterior) if np.ptp(prior.posterior.parameters[name]) > 0]


def trial_of(
    fit: Fitted,
    source: Model,
    truth: Blocks,
    names: list[str],
    intervals: tuple[float, ...],
    rng: np.random.Generator,
) -> Trial:
    """The last quantity is the log-likelihood, which alone exposes a fit that ignores its data.

    `source` is the model that `truth` is a draw of, with the simulated outcomes.
    """
    posterior = fit.posterior
    places = evenly_spaced(RANKS - 1, posterior.draws)

    def tested(model: Model, blocks: Blocks) -> Floats:
        named = replace(posterior, layout=model.layout, blocks=blocks).parameters
        return np.array([*(named[name] for name in names), _log_likelihood(model, blocks)])

    true = tested(source, truth)
    others = tested(fit.model, {key: block[:, places] for key, block in posterior.blocks.items()})
    rank = (others < true).sum(axis=1) + rng.integers((others == true).sum(axis=1) + 1)
    draws = np.array([posterior.parameters[name] for name in names])
    summaries = [summarise(draws, interval) for interval in intervals]
    lower, upper = np.array([each.lower for each in summaries]), np.array([each.upper for each in summaries])
    return Trial(true[:-1, 0], rank, summaries[0].median, lower, upper, not fit.problems)


def _log_likelihood(model: Model, blocks: Blocks) -> Floats:
    if not model.independent:
        return model.log_likelihood(model.rows, blocks).sum(axis=1)
    distinct = model.rows.distinct

    def of_block(block: slice) -> Floats:
        return model.log_likelihood(distinct.rows.take(block), blocks) @ distinct.counts[block]

    return sum(over_blocks(of_block, len(distinct.rows), RANKS), np.zeros(blocks["b"].shape[1]))
