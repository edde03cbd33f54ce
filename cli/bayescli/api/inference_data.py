"""A fit as ArviZ holds one: an InferenceData before ArviZ 1, and a DataTree since."""

from collections.abc import Sequence
from typing import Any

import arviz
import numpy as np
import pandas as pd
import xarray as xr

from bayescli import __version__, limits
from bayescli.analysis.loo.metrics import without_density
from bayescli.analysis.row_draws import case_counts, cases_of, log_likelihoods, simulations
from bayescli.api.tables import Given
from bayescli.errors import Place, UserError, counted
from bayescli.language.values import Floats, Indices, Mask
from bayescli.model.fitted import Fitted
from bayescli.model.model import Model
from bayescli.model.outcome import Outcome
from bayescli.outputs.draws_file import ARVIZ_NAMES, free_name, variables_of
from bayescli.workflow.prepare import Prepared

_AXES, _ROW = ("chain", "draw"), "row"
_UNSEEN = 1e-10
Groups = dict[str, Any]


def as_arviz(groups: Groups) -> Any:
    for group in groups.values():
        group.attrs.update(inference_library="bayescli", inference_library_version=__version__)
    is_old = arviz.__version__.startswith("0.")
    return arviz.InferenceData(**groups) if is_old else xr.DataTree.from_dict(groups)


def kept_draws(fits: Sequence[Fitted], most: int | None) -> Indices:
    """Shaped (chains, draws): places among one fit's draws, evenly spaced in each chain."""
    every = np.arange(fits[0].posterior.draws).reshape(fits[0].posterior.chains, -1)
    length = every.shape[1]
    return every if most is None or most >= length else every[:, np.arange(most) * length // most]


def parameter_groups(fits: Sequence[Fitted], kept: Indices) -> Groups:
    """As draws.nc has them. Each imputation's chains follow the last one's."""
    variables, coordinates = {}, _chains_and_draws(fits, kept)
    for each in variables_of(fits[0].model):
        parts = [np.atleast_2d(fit.posterior.blocks[each.block][each.rows])[:, kept] for fit in fits]
        draws = np.moveaxis(np.concatenate(parts, axis=1), 0, -1)
        variables[each.name] = ((*_AXES, each.axis), draws) if each.axis else (_AXES, draws[..., 0])
        coordinates |= {each.axis: list(each.labels)} if each.axis else {}
    statistics = {}
    for name in (name for name in ARVIZ_NAMES if all(name in fit.posterior.sampler for fit in fits)):
        values = np.concatenate([fit.posterior.sampler[name].ravel()[kept] for fit in fits])
        statistics[ARVIZ_NAMES[name]] = (_AXES, values > 0 if name == "divergent__" else values)
    is_prior = fits[0].model.prior_only
    return {
        "prior" if is_prior else "posterior": xr.Dataset(variables, coordinates),
        "sample_stats" + "_prior" * is_prior: xr.Dataset(statistics, _chains_and_draws(fits, kept)),
    }


def row_groups(prepared: Prepared, fits: Sequence[Fitted], kept: Indices, data: Given) -> Groups:
    """A row comes once for each case that its weight stands for."""
    model, coordinates = fits[0].model, _chains_and_draws(fits, kept)
    _refuse_too_many(model, len(fits), kept)
    taken, shape = {*_AXES, _ROW}, (len(fits) * len(kept), kept.shape[1], -1)
    names = [free_name(outcome.name, taken) for outcome in model.outcomes]
    rows, shares = cases_of(model, np.ones(len(model.rows), dtype=bool))
    labels = _row_labels(model, rows, data)
    drawn = simulations(fits, kept.ravel(), rows, prepared.spec.sampling.seed)
    observed, simulated, constants = {}, {}, dict[str, Any]()
    for name, outcome, seen, own in zip(names, model.outcomes, model.rows.outcomes, drawn, strict=True):
        observed[name] = _of_outcome(outcome, (_ROW,), _recorded(prepared, outcome, seen.y, seen.gaps)[rows])
        simulated[name] = _of_outcome(outcome, (*_AXES, _ROW), own.reshape(shape))
        constants |= {f"{name} censored": (_ROW, seen.censored[rows])} if seen.censored.any() else {}
    constants |= {"weight": (_ROW, shares)} if (shares < 1).any() else {}
    groups = {
        f"{'prior' if model.prior_only else 'posterior'}_predictive": xr.Dataset(
            simulated, coordinates | {_ROW: labels}
        ),
        "observed_data": xr.Dataset(observed, {_ROW: labels}),
        **({"constant_data": xr.Dataset(constants, {_ROW: labels})} if constants else {}),
    }
    if (scored := _scored(prepared, model)[rows]).any():
        found = log_likelihoods(fits, kept.ravel(), rows[scored])
        found *= shares[scored]
        # ArviZ 1 refuses a row that is the same in every draw, as one of no trials is.
        found[..., np.ptp(found, axis=(0, 1)) == 0] += np.linspace(0, _UNSEEN, kept.size)[:, None]
        variable = {", ".join(names): ((*_AXES, _ROW), found.reshape(shape))}
        groups["log_likelihood"] = xr.Dataset(variable, coordinates | {_ROW: labels[scored]})
    return groups


def _chains_and_draws(fits: Sequence[Fitted], kept: Indices) -> dict[str, Any]:
    return {"chain": np.arange(len(fits) * len(kept)), "draw": np.arange(kept.shape[1])}


def _refuse_too_many(model: Model, fits: int, kept: Indices) -> None:
    cases = int(case_counts(model).sum())
    if (most := limits.ARVIZ_VALUES // (cases * len(model.outcomes) * fits * len(kept))) < kept.shape[1]:
        rows = counted(cases, "row") + " (counting their weights)" * (cases > len(model.rows))
        problem = f"{fits * kept.size:,} draws of {rows} pass the limit of {limits.ARVIZ_VALUES:,} values"
        remedy = (
            f"Keep fewer of each chain with draws={most}, or leave" if most >= limits.LEAST_DRAWS else "Leave"
        )
        remedy += " the rows out with rows=False. The fit's own loo() has no such limit."
        raise UserError(Place(key="to_arviz"), problem, remedy)


def _scored(prepared: Prepared, model: Model) -> Mask:
    """The rows in the fit's own elpd. None, if it has no total because some row has no density."""
    scored = ~np.all([each.gaps for each in model.rows.outcomes], axis=0) & (model.rows.row_weights > 0)
    scored &= True if (complete := prepared.completion.complete) is None else complete
    return scored & (not model.prior_only and not (scored & without_density(model)).any())


def _recorded(prepared: Prepared, outcome: Outcome, y: Floats, gaps: Mask) -> Floats:
    """An imputed outcome was not observed."""
    for other in prepared.models[1:]:
        number = [own.name for own in other.outcomes].index(outcome.name)
        gaps = gaps | (other.rows.outcomes[number].y != y)
    return np.where(gaps, np.nan, y)


def _of_outcome(outcome: Outcome, axes: tuple[str, ...], values: Floats) -> xr.Variable:
    """ArviZ draws bars for whole numbers. A label is its place among the `labels`, from 0."""
    is_whole = outcome.family.discrete and bool((np.abs(values) < 2**53).all() and not (values % 1).any())
    attributes = {"labels": list(outcome.labels)} if outcome.labels else {}
    return xr.Variable(axes, values.astype(np.int64) if is_whole else values, attributes)


def _row_labels(model: Model, rows: Indices, data: Given) -> np.ndarray:
    """The caller's own, where they tell the cases apart and netCDF can hold them."""
    index = data.index_of(model.table.source_rows[rows])
    is_plain = index.inferred_type in ("integer", "string") or pd.api.types.is_datetime64_dtype(index)
    return index.to_numpy() if is_plain and index.is_unique and not index.hasnans else np.arange(len(rows))
