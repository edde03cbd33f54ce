"""Predictions of an outcome whose distribution was estimated only up to a last follow-up."""

from dataclasses import replace

import numpy as np

from bayescli.analysis.questions.quantity import blocks
from bayescli.analysis.results import Summary
from bayescli.errors import Place, UserError
from bayescli.language.values import Floats
from bayescli.model.outcome import Outcome
from bayescli.model.prediction.measure import Measure, Point
from bayescli.model.prediction.scenario import Scenario

# No more than this lies beyond the upper end of a 95% interval.
_MOST_PAST = 0.025
_DRAWS = 500


def refuse_extrapolation(scenario: Scenario, place: Place) -> None:
    """A few simulated times may come from the family's assumed tail, but no answer may rest on it."""
    outcome, draws = scenario.model.outcome, min(scenario.source.posterior.draws, _DRAWS)
    if not outcome.is_open_ended or draws == 1:  # one draw is the stand-in that checks questions
        return

    def chance_past(point: Point) -> Floats:
        distribution = outcome.distribution(point.view.conditions, point.values)
        return distribution.tail(np.array(outcome.family.follow_up[1]), True)

    measure, rows = Measure(chance_past, scenario), np.arange(len(scenario))
    shares = np.hstack([measure.at(slice(0, draws), rows[some]).mean(0) for some in blocks(len(rows), draws)])
    if shares.max() > _MOST_PAST:
        problem = (
            f"row {shares.argmax() + 1} of {scenario.cases.table.name} has a {shares.max():.0%} chance of "
            f"outlasting the last follow-up, at {outcome.last_follow_up:g}, so its {outcome.name} cannot be "
            "simulated"
        )
        raise UserError(place, problem, "Ask for 1 - cdf(table, time), or use a family such as weibull.")


def within_follow_up(predicted: Summary, outcome: Outcome) -> Summary:
    """A quantile past the last follow-up is known only to be later."""
    if not outcome.is_open_ended:
        return predicted
    beyond = np.inf if outcome.transform.increasing else -np.inf
    median, lower, upper = (
        np.where(outcome.is_past_follow_up(figure), beyond, figure)
        for figure in (predicted.median, predicted.lower, predicted.upper)
    )
    unknown = np.full(len(median), np.nan)
    return replace(predicted, mean=unknown, sd=unknown, median=median, lower=lower, upper=upper)
