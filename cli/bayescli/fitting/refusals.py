"""Models that cannot be sampled, refused by name before any time goes on them.

All but the first take a model of one outcome.
"""

import numpy as np

from bayescli.errors import UserError
from bayescli.families.tails import log_between
from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.model.outcome.distribution import Distribution
from bayescli.parameters.blocks import Blocks
from bayescli.terms.base import TermDesign

_ROUNDING, _COLLAPSED = 1e-11, 1e-4
# Log probabilities. A number underflows at about -740, and chains stray well beyond the mode.
_FAR, _FAR_TRUNCATED, _LOST = -300.0, -50.0, -650.0


def refuse_unfittable(model: Model) -> None:
    """For what can be seen before any search for the mode."""
    for own in model.by_outcome:
        _refuse_flat_priors(own) if model.prior_only else _refuse_saturated_terms(own)


def _refuse_flat_priors(model: Model) -> None:
    for prior in model.priors:
        if prior.name == "flat" and not np.isfinite([prior.lower, prior.upper]).all():
            problem = f'the flat prior of "{prior.key}" cannot be drawn from'
            raise UserError(
                prior.place, problem, "Give it a distribution, or take it out to get the default."
            )


def refuse_exact_fit(model: Model, mode: Blocks) -> None:
    noise, observed = model.outcome.noise and model.outcome.key(model.outcome.noise), model.rows.observed
    if (
        noise is None
        or noise not in model.layout
        or model.layout[noise].priors[0].key
        or "se" in observed.known
    ):
        return
    [name] = model.layout[noise].names
    if mode[noise].item() < _COLLAPSED * model.start[noise].item():
        residuals = observed.modelled - model.values_on(model.centred, mode).predictor()[0]
        met = observed.y[np.abs(residuals) < 100 * mode[noise].item()]
        if len(observed) > len(met) > 2 * len(np.unique(met)):
            problem = (
                f"{len(met):,} rows tie at values that the formula gives exactly, which leaves {name} at 0"
            )
            raise UserError(
                model.place, problem, "For an outcome with few values, use cumulative or gaussian."
            )
    constant = len(observed) > 1 and np.ptp(observed.modelled) == 0
    if constant or mode[noise].item() < _ROUNDING * model.start[noise].item():
        problem = f"this formula gives {model.outcome.text} exactly in every row, which leaves {name} at 0"
        remedy = "Check that the outcome varies, and was not computed from the predictors."
        raise UserError(model.place, problem, remedy)


@np.errstate(all="ignore")
def has_far_rows(model: Model, point: Blocks) -> bool:
    rows = _distribution(model, point)
    cut_far_out = (
        rows.truncated and log_between(rows.family, *rows.bounds, rows.values).min() < _FAR_TRUNCATED
    )
    return bool(cut_far_out or not rows.log_likelihood().min() > _FAR)


@np.errstate(all="ignore")
def refuse_lost_tails(model: Model, point: Blocks, diverged: bool = False) -> None:
    family, observed = model.outcome.family, model.rows.observed
    if family.far_tails or not observed.censored.any():
        return
    least = _FAR if diverged else _LOST
    lost = (_distribution(model, point).log_likelihood()[0] < least)[model.rows.distinct.copy_of]
    if (lost := lost & observed.censored & (observed.row_weights > 0)).any():
        raise UserError(
            model.outcome.left.calls["cens"].place,
            f"the limit in {model.table.name_rows(lost)} of {model.table.name} is too far out for the "
            f"{family.name} family: the chance of passing it is too small to compute with",
            "Check that limit, or use a family with a longer tail.",
        )


def _refuse_saturated_terms(model: Model) -> None:
    """A term that can fit every row leaves the family's spread to its prior, in a funnel.

    Under a normal likelihood the tuning takes the funnel out. Under others it cannot.
    """
    family, observed = model.outcome.family, model.rows.observed
    if not (dispersion := model.outcome.dispersion) or family.discrete or "se" in observed.known:
        return
    own, mean = model.layout.get(model.outcome.key(spread := dispersion.name)), model.outcome.key("mu")
    if observed.row_weights.max() > 1 or (own and (own.priors[0].key or family.normal_on_its_link)):
        return
    for groups in (groups for groups in model.groups if groups.separable and mean in groups.predictors):
        stated = any(prior.key for prior in model.layout[groups.effects.key("sd")].priors)
        if not stated and _fits_every_row(model.rows.designs[mean][groups]):
            raise UserError(
                groups.place,
                f"({groups.place.marked.strip('()')}) has an effect for every row, so the data cannot tell "
                f"it from {spread}",
                f"Take out the term or its slope, or state a prior that holds {spread} away from 0.",
            )


def _fits_every_row(design: TermDesign) -> bool:
    if design.index is None or np.bincount(design.index).max() > (width := design.values.shape[1]):
        return False
    products: Floats = np.zeros((design.index.max() + 1, width, width))
    values = design.values / np.abs(design.values).max(axis=0)
    np.add.at(products, design.index, values[:, :, None] * values[:, None, :])
    return bool(np.linalg.matrix_rank(products, hermitian=True).sum() == len(values))


def _distribution(model: Model, point: Blocks) -> Distribution:
    rows = model.centred.distinct.rows
    return Distribution(model.outcome.family, rows.observed, model.values_on(rows, point))
