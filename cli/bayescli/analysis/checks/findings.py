"""The sentence that says what a failed check found."""

import numpy as np

from bayescli.analysis.checks.distribution import Fault, Moments
from bayescli.analysis.checks.hazards import Drift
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


IN_A_SERIES = (
    "look for wrong values, or add a column that marks the unusual rows, since with correlated residuals "
    "the student family widens a whole series and excuses no single row"
)
_SAME_CORRELATION = 0.03


def sentence(name: str, finding: str, remedy: Remedy, advice: str = "") -> str:
    """`advice` is for when there is no line, in place of the check's usual one."""
    if remedy.line:
        return f"{finding}{_DROPS * remedy.drops}."
    return f"{finding}; {advice or _WITHOUT_A_LINE[name]}."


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


def of_hazards(outcome: str, axis: Axis, drift: Drift) -> str:
    """Numbers have a direction. Labels have none that holds whichever is the reference."""
    change = "changes" if axis.pattern != "curve" else "rises" if np.diff(drift.change)[0] > 0 else "falls"
    return (
        f"The hazard ratio of {axis.name} {change} as {outcome} goes on, so the hazards are not "
        "proportional, and the model's one ratio is an average that depends on the length of follow-up"
    )


def splitting(outcome: str, middle: float) -> str:
    cut = np.format_float_positional(middle, trim="-")
    return (
        f"fit two periods apart, first with every row censored at {cut}, and then the rows with "
        f"{outcome} > {cut} under trunc(lb = {cut})"
    )


def of_omitted(column: str, has_newdata: bool) -> str:
    needed = " (new data will need that column too)" * has_newdata
    return f", and the rows that are furthest out go with {column}, which the formula leaves out{needed}"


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


def of_autocorrelation(
    outcome: str, timeline: Timeline, found: Dependence, plain: float, in_series: bool
) -> str:
    """`plain` is the correlation before other faults were taken out of the residuals."""
    figure = f"a correlation of {plain:.2g}" + " beyond what the model allows for" * in_series
    if abs(plain - found.correlation) > _SAME_CORRELATION:
        figure += f", or {found.correlation:.2g} with the missed shape or spread taken out"
    within = f" within each {':'.join(timeline.series_names)}" * bool(timeline.series_names)
    rows = {
        0: f"with the same {timeline.name}",
        1: f"that are next to each other in {timeline.name}{within}",
        2: f"that are two steps apart in {timeline.name}{within}",
    }[found.lag]
    way, cost = (
        ("the same direction", "too narrow") if found.correlation > 0 else ("opposite directions", "off")
    )
    return f"Rows {rows} miss {outcome} in {way} ({figure}), so the intervals are probably {cost}"
