"""The sentence that says what a failed check found."""

import numpy as np

from bayescli.analysis.checks.distribution import Fault, Moments
from bayescli.analysis.checks.remedies import Remedy
from bayescli.analysis.checks.timeline import Dependence, Timeline
from bayescli.analysis.checks.trends import Axis
from bayescli.language.values import Floats

_DROPS = "; the line to try drops a parameter, so change any prior or question that names it"
_WITHOUT_A_LINE = {
    "shape": "try another form for it in the formula",
    "spread": "try a family whose spread can have a formula",
    "distribution": "try a transformed outcome, or look for a missing predictor or wrong values",
    "autocorrelation": "try a group effect for each period",
}


def sentence(name: str, finding: str, remedy: Remedy) -> str:
    return f"{finding}{_DROPS * remedy.drops}." if remedy.line else f"{finding}; {_WITHOUT_A_LINE[name]}."


def of_shape(outcome: str, axis: Axis) -> str:
    return {
        "curve": f"The model misses a curve in {axis.name}: it predicts {outcome} too high over part of "
        "the range and too low over another",
        "labels": f"The model misses a difference in {outcome} between the values of {axis.name}",
        "weekday": f"The model misses a weekly cycle in {outcome}, by the weekday of {axis.name}",
        "month": f"The model misses a yearly cycle in {outcome}, by the month of {axis.name}",
    }[axis.pattern]


def of_spread(outcome: str, axis: Axis, ratio: float) -> str:
    return (
        f"The spread of {outcome} changes with {axis.name} in a way that the model misses, by a factor of "
        f"about {ratio:.2g}, so some intervals are too narrow and others too wide"
    )


def spread_ratio(by_row: Floats) -> float:
    low, high = np.quantile(by_row, [0.02, 0.98])
    return float(high / low)


def of_distribution(outcome: str, family: str, fault: Fault, moments: Moments) -> str:
    allows = f"than the {family} family allows"
    zeros = f"{outcome} is 0 in {moments.zeros:.0%} of rows, where it expects {moments.expected_zeros:.0%}"
    return {
        "wide": f"The values of {outcome} vary more {allows}, so the intervals are too narrow",
        "narrow": f"The values of {outcome} vary less than the model expects, so the intervals are too wide",
        "many zeros": f"There are more zeros {allows}: {zeros}",
        "few zeros": f"There are fewer zeros {allows}: {zeros}",
        "right skew": f"The values of {outcome} are more skewed to the right {allows}",
        "left skew": f"The values of {outcome} are more skewed to the left {allows}",
        "heavy tails": f"There are more extreme values of {outcome} {allows}",
        "light tails": f"The values of {outcome} have shorter tails {allows}, as with bounds or two peaks",
    }[fault]


def of_autocorrelation(outcome: str, timeline: Timeline, found: Dependence) -> str:
    within = f" within each {':'.join(timeline.series_names)}" * bool(timeline.series_names)
    rows = {
        0: f"with the same {timeline.name}",
        1: f"that are next to each other in {timeline.name}{within}",
        2: f"that are two steps apart in {timeline.name}{within}",
    }[found.lag]
    way, cost = (
        ("the same direction", "too narrow") if found.correlation > 0 else ("opposite directions", "off")
    )
    return (
        f"Rows {rows} miss {outcome} in {way} (a correlation of {found.correlation:.2g}), "
        f"so the intervals are probably {cost}"
    )
