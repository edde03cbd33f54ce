"""The part of a program that reads the rows: their data, the predictors and the likelihood."""

from collections.abc import Mapping

from bayescli.language.stan import Code
from bayescli.language.values import Floats
from bayescli.model.model import Model
from bayescli.model.predictor import Design
from bayescli.model.rows import Rows
from bayescli.stan.fragment import Fragment, render
from bayescli.stan.likelihood import likelihood, merging_pays
from bayescli.stan.nonlinear import nonlinear_predictor
from bayescli.stan.predictors import RowData, linear_predictor
from bayescli.stan.sufficient import sufficient_rows, with_dense_crossings


def plain_observation_model(model: Model, safe: bool = True) -> list[Fragment]:
    return [] if model.prior_only else _row_by_row(model, model.centred, None, safe)


def quick_observation_model(model: Model, safe: bool = False) -> list[Fragment]:
    """The same likelihood from sufficient statistics, or with equal rows merged, where that is quicker."""
    if model.prior_only:
        return []
    if fragments := _from_sufficient_rows(model):
        return fragments
    distinct = model.rows.distinct
    if not merging_pays(model.outcome, model.rows.observed, len(model.rows), len(distinct.rows)):
        return plain_observation_model(model, safe)
    return _row_by_row(model, model.centred_distinct, distinct.counts, safe)


def _row_by_row(model: Model, rows: Rows, counts: Floats | None, safe: bool) -> list[Fragment]:
    fragments, linear = _predictors(model, rows.designs, rows.covariates, len(rows))
    constant = {
        name: Code(name) for name in [*model.priors.family, *["threshold"] * bool(model.outcome.thresholds)]
    }
    return [*fragments, likelihood(model.outcome, rows.observed, counts, linear, constant, safe)]


def _from_sufficient_rows(model: Model) -> list[Fragment]:
    observed = model.rows.observed
    if list(model.structure.by_key) != ["mu"] or not model.outcome.is_plain_gaussian(observed):
        return []
    design = with_dense_crossings(model.centred.designs["mu"], model.predictors[0].parts)
    fewer = sufficient_rows(design, observed.modelled, observed.weights)
    if fewer is None:
        return []
    design, y = fewer
    fragments, linear = _predictors(model, {"mu": design}, {}, len(y))
    data = {
        "y": y,
        "observations": float(observed.row_weights.sum()),
    }
    return [*fragments, render("sufficient", data, mean=linear["mu"], label=model.outcome.text)]


def _predictors(
    model: Model, designs: Mapping[str, Design], covariates: Mapping[str, Floats], rows: int
) -> tuple[list[Fragment], dict[str, Code]]:
    data, fragments, linear = RowData(), [], {}
    for predictor in model.predictors:
        fragment, linear[predictor.key] = linear_predictor(model, predictor, designs[predictor.key], data)
        fragments.append(fragment)
    if model.nonlinear:
        fragment, linear["mu"] = nonlinear_predictor(model.nonlinear, covariates, linear, data)
        fragments.append(fragment)
    return [data.fragment(rows), *fragments], linear
