"""The intraclass correlation: each grouping's share of the variance that the predictors leave."""

from collections import ChainMap
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from bayescli.analysis.heavy_tails import NO_LIMIT
from bayescli.analysis.questions.context import QuestionContext
from bayescli.analysis.questions.labels import in_order
from bayescli.analysis.questions.outcomes import measured
from bayescli.analysis.questions.populations import row_weights
from bayescli.analysis.questions.quantity import Quantity, RowLayout
from bayescli.analysis.questions.reductions import over_strata
from bayescli.dataset.outline import require_rows
from bayescli.errors import UserError
from bayescli.language.arguments import bind
from bayescli.language.nodes import Call, Name
from bayescli.language.values import Floats, Indices, Value, numbers
from bayescli.model.lazy import Lazy
from bayescli.model.prediction.measure import Measure, Point, spread_over_groups
from bayescli.model.prediction.scenario import Scenario
from bayescli.terms.catalog.groups import Groups


def icc(call: Call, context: QuestionContext) -> Quantity:
    require_rows(context.source.model.table, "icc()", call.place)
    scenario = context.scenario(Name(call.place, "data"), bind(call, "", "outcome").get("outcome"), call)
    model, key = scenario.model, scenario.model.outcome.key("mu")
    if key not in model.predictors:
        problem = f"{model.outcome.name} has no one linear predictor whose variance could be shared out"
        raise UserError(call.place, problem, "Compare the sds of the groups themselves.")
    if not (terms := [groups for groups in model.groups if key in groups.predictors]):
        problem = f"the mean of {model.outcome.name} has no group term"
        raise UserError(call.place, problem, "icc() is for a formula such as y ~ x + (1 | g).")
    names = list(dict.fromkeys(groups.grouping.name for groups in terms))
    residual = _residual(scenario, call)

    @cache
    def shares() -> Floats:
        variances = np.zeros((context.draws, 1, len(names)))
        for groups in terms:
            variances[:, 0, names.index(groups.grouping.name)] += _variance(groups, scenario)
        rest = residual.at(slice(0, context.draws), np.arange(1)).numbers
        return variances / (variances.sum(axis=-1, keepdims=True) + rest)

    def compute(draws: slice, rows: Indices) -> Value:
        return numbers([0.5] if context.is_rehearsal else shares()[draws][..., rows])

    layout = RowLayout(np.arange(len(names)), {"group": in_order(names)}, ("group",))
    return Quantity(compute, layout, tail_limits=lambda: NO_LIMIT, outcome=model.outcome.name)


def _variance(groups: Groups, scenario: Scenario) -> Floats:
    """With slopes it differs from row to row, so this is its mean over the fitted rows (Johnson, 2014)."""
    model, key = scenario.model, scenario.model.outcome.key("mu")
    weights, own = row_weights(model, model.table), groups.effects.columns_in(key)
    products = sum(
        (each.values.T * weights) @ each.values for each in model.rows.designs[key][groups].lookups()
    )
    covariance = groups.effects.covariance(scenario.source.posterior.blocks)[:, own, own]
    return (covariance * products).sum(axis=(1, 2)) / weights.sum() * groups.typical_spread**2


def _residual(scenario: Scenario, call: Call) -> Quantity:
    """The family's, at the mean of mu, with that of any latent series; averaged over the rows."""
    model, draws = scenario.model, scenario.source.posterior.draws
    outcome, weights = model.outcome, row_weights(model, scenario.cases.table)

    def mean(function: Callable[[Point], Floats]) -> Quantity:
        each = measured(Measure(function, scenario), scenario)
        return over_strata("mean", each, RowLayout(), [np.arange(len(scenario))], weights, draws)

    mean_of_mu = cache(lambda: mean(lambda point: point.values["mu"]))

    def variance(point: Point) -> Floats:
        view = point.view
        values = outcome.distribution(view.conditions, point.values).values
        mu = Lazy(["mu"], lambda _: mean_of_mu().at(view.span, np.arange(1)).numbers[:, 0])
        own = outcome.family.residual_variance(replace(values, known=ChainMap({}, values.known, mu)))  # type: ignore[arg-type]
        if own is None:
            family = outcome.family
            problem = f"the {family.name} family with the {family.link.name} link has no residual variance"
            raise UserError(
                call.place, f"{problem} on its predictor's scale", "Report the groups' sds instead."
            )
        return np.broadcast_to(own + spread_over_groups(view, [outcome.key("mu")])[0, 0] ** 2, view.shape)

    return mean(variance)
