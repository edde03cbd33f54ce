"""Imputation by predictive mean matching, which is how fits of format 1 were imputed.

They did not store their imputations, so opening one draws them again. Nothing here may change a draw.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bayescli.dataset.table import Table
from bayescli.immutable import immutable
from bayescli.imputation.regression import (
    group_means,
    group_sums,
    log_chances,
    logistic_draw,
    normal_noise,
    standardised,
)
from bayescli.language.values import Floats, Indices, Mask, Value

MOST_INDICATORS = 15
_COLLINEAR = 0.999
_LEAST_SHARED_ROWS = 4
_SWEEPS = 10
_MOST_PREDICTORS = 60
_MOST_LOGISTIC_COEFFICIENTS = 200
_DONORS = 5
_SCORING_ROUNDS = 5
# Equal rows must tie, though a matrix product may round them differently.
_DECIMALS = 10
# Worth a quarter of a row: it moves no estimate, but keeps a draw finite in a direction that the observed
# rows say nothing about, as with collinear or constant predictors.
_RIDGE = 0.25


@immutable(eq=False)
class Variable:
    """`encoded` (the predictor columns) and `codes` (labels numbered without gaps) cover the observed rows.

    An imputation is a donor for each missing row: a position among the observed rows.
    """

    name: str
    role: Literal["number", "category", "group"]
    observed: Indices
    missing: Indices
    encoded: Floats
    codes: Indices

    def filled(self, observed_part: NDArray, donors: Indices) -> NDArray:
        whole = np.empty(
            (len(self.observed) + len(self.missing), *observed_part.shape[1:]), observed_part.dtype
        )
        whole[self.observed], whole[self.missing] = observed_part, observed_part[donors]
        return whole


def variable(name: str, value: Value) -> Variable:
    observed, missing = np.flatnonzero(~value.missing), np.flatnonzero(value.missing)
    numbers = value.numbers[observed]
    distinct, codes = np.unique(numbers, return_inverse=True)
    nothing = np.empty((len(observed), 0))
    if len(distinct) == 1:
        return Variable(name, "category", observed, missing, nothing, codes)
    if value.kind in ("number", "date"):
        # The first division keeps squares of huge and tiny numbers finite.
        encoded = standardised(numbers[:, None] / np.abs(numbers).max())
        return Variable(name, "number", observed, missing, encoded, codes)
    if len(distinct) > MOST_INDICATORS:
        return Variable(name, "group", observed, missing, nothing, codes)
    indicators = codes[:, None] == np.delete(np.arange(len(distinct)), np.bincount(codes).argmax())
    return Variable(name, "category", observed, missing, indicators - indicators.mean(axis=0), codes)


def usable_predictors(variables: Sequence[Variable], rows: int) -> Mask:
    """For each variable, which of all the encoded columns may predict it.

    Two copies of one quantity that are missing together would only hand their starting values back and
    forth. So the earlier is imputed without the later, which then follows it.
    """
    owners = np.repeat(np.arange(len(variables)), [each.encoded.shape[1] for each in variables])
    cells = np.full((rows, len(owners)), np.nan)
    for place, each in enumerate(variables):
        cells[np.ix_(each.observed, owners == place)] = each.encoded
    follows = _copies_missing_together(cells) & (owners[:, None] < owners)
    return np.array([(owners != own) & ~follows[owners == own].any(axis=0) for own in range(len(variables))])


def _copies_missing_together(cells: Floats) -> Mask:
    present, values = 1.0 - np.isnan(cells), np.nan_to_num(cells)
    shared, sums = present.T @ present, values.T @ present
    spread = shared * ((values**2).T @ present) - sums**2
    together = shared * (values.T @ values) - sums * sums.T
    varies = (shared >= _LEAST_SHARED_ROWS) & (np.minimum(spread, spread.T) > 1e-9 * shared**2)
    return varies & (together**2 > _COLLINEAR**2 * spread * spread.T) & ((1 - present).T @ (1 - present) > 0)


def matched(table: Table, columns: Sequence[str], count: int, rng: np.random.Generator) -> list[Table]:
    """`count` copies of the table, with the gaps in `columns` filled by values that occur in them.

    Each of these columns predicts the others. A grouping factor must hold labels, not numbers.
    """
    variables = [variable(name, table.columns[name]) for name in dict.fromkeys(columns)]
    if not any(each.missing.size for each in variables):
        return [table] * count
    variables.sort(key=lambda each: (len(each.missing), each.name))
    usable = usable_predictors(variables, len(table))
    return [_completed(table, _chain(variables, usable, stream)) for stream in rng.spawn(count)]


def _chain(variables: Sequence[Variable], usable: Mask, rng: np.random.Generator) -> dict[Variable, Indices]:
    """Each variable's donors after some sweeps from a random start."""
    donors = {each: rng.integers(len(each.observed), size=len(each.missing)) for each in variables}
    encoded = np.hstack([each.filled(each.encoded, donors[each]) for each in variables])
    stops = np.cumsum([each.encoded.shape[1] for each in variables])
    targets = [place for place, each in enumerate(variables) if each.missing.size and each.codes.any()]
    # Coarser groups come first, so that nested ones explain what is left. A row's own id says nothing.
    grouping = [each for each in variables if each.role == "group" and each.codes.max() + 1 < len(each.codes)]
    grouping.sort(key=lambda each: each.codes.max())
    for _ in range(_SWEEPS if len(targets) > 1 else 1):
        for place in targets:
            target, stop = variables[place], stops[place]
            factors = [each.filled(each.codes, donors[each]) for each in grouping if each is not target]
            donors[target] = draw_donors(target, encoded[:, usable[place]], factors, rng)
            encoded[target.missing, stop - target.encoded.shape[1] : stop] = target.encoded[donors[target]]
    return donors


def _completed(table: Table, donors: dict[Variable, Indices]) -> Table:
    columns = {}
    for each, chosen in donors.items():
        if chosen.size:
            value = table.columns[each.name]
            columns[each.name] = replace(value, numbers=each.filled(value.numbers[each.observed], chosen))
    return table.with_columns(columns)


def draw_donors(
    target: Variable, predictors: Floats, factors: Sequence[Indices], rng: np.random.Generator
) -> Indices:
    """`factors` holds each row's group, for every label column with many levels."""
    design = _design(target, predictors, factors, rng)
    known, unknown = design[target.observed], design[target.missing]
    if target.role == "number":
        return match(known, target.encoded[:, 0], unknown, rng)
    if target.role == "group" or target.encoded.shape[1] * design.shape[1] > _MOST_LOGISTIC_COEFFICIENTS:
        return match(known, label_scores(known, target.codes, rng), unknown, rng)
    example_of = np.empty(target.codes.max() + 1, dtype=np.intp)
    example_of[target.codes] = np.arange(len(target.codes))
    seen = target.codes == np.arange(len(example_of))[:, None]
    cumulative = np.cumsum(np.exp(log_chances(unknown, logistic_draw(known, seen, rng))), axis=0)
    return example_of[(rng.random(len(unknown)) > cumulative[:-1]).sum(axis=0)]


def _design(
    target: Variable, predictors: Floats, factors: Sequence[Indices], rng: np.random.Generator
) -> Floats:
    if factors:
        predictors = _strongest(predictors, target)
        predictors = np.hstack([predictors, *(group_means(predictors, groups) for groups in factors)])
    design = np.column_stack([np.ones(len(predictors)), _strongest(predictors, target)])
    if not factors:
        return design
    effects = group_effects(design, target.observed, target.encoded, factors, rng)
    return np.hstack([design, standardised(effects)])


def _strongest(predictors: Floats, target: Variable) -> Floats:
    """All of them, unless they are too many for the time or the rows: then those most tied to the target."""
    most = min(_MOST_PREDICTORS, len(target.observed) // 2)
    if predictors.shape[1] <= most:
        return predictors
    known = standardised(predictors[target.observed])
    tied = (
        group_means(known, target.codes) if target.role == "group" else standardised(target.encoded).T @ known
    )
    return predictors[:, np.argsort(-(tied**2).sum(axis=0), kind="stable")[:most]]


def match(known: Floats, outcome: Floats, unknown: Floats, rng: np.random.Generator) -> Indices:
    """For each row of the design `unknown`, its donor among the rows of `known`.

    Donors come from a bootstrap sample. Where predictors are weak or discrete, drawn coefficients hardly
    change which values are handed out, so with a fixed pool the imputations would vary too little.
    """
    coefficients = drawn_coefficients(known, outcome, rng)
    predicted = np.round(known @ coefficients, _DECIMALS)
    pool = rng.integers(len(known), size=len(known))
    pool = pool[np.argsort(predicted[pool], kind="stable")]
    return pool[_near(predicted[pool], unknown @ coefficients, rng)]


def _near(predicted: Floats, wanted: Floats, rng: np.random.Generator) -> Indices:
    """One of the nearest few positions in the sorted `predicted`, or any that ties with it."""
    donors = min(_DONORS, len(predicted))
    first = np.searchsorted((predicted[:-donors] + predicted[donors:]) / 2, wanted)
    chosen = predicted[first + rng.integers(donors, size=len(wanted))]
    return rng.integers(np.searchsorted(predicted, chosen), np.searchsorted(predicted, chosen, side="right"))


def label_scores(design: Floats, codes: Indices, rng: np.random.Generator) -> Floats:
    """A number for each row's label, such that the design predicts it best: the first canonical variate.

    It lets labels be matched where a multinomial model would have too many coefficients.
    """
    sizes = np.bincount(codes)
    scores = rng.standard_normal(len(sizes))[codes]
    for _ in range(_SCORING_ROUNDS):
        scores = (np.bincount(codes, design @ least_squares(design, scores)) / sizes)[codes]
        scores = (scores - scores.mean()) / (scores.std() or 1)
    return scores


def _precision(design: Floats) -> Floats:
    return design.T @ design + _RIDGE * np.eye(design.shape[1])


def least_squares(design: Floats, outcome: Floats) -> Floats:
    return np.asarray(np.linalg.solve(_precision(design), design.T @ outcome), dtype=np.float64)


def drawn_coefficients(design: Floats, outcome: Floats, rng: np.random.Generator) -> Floats:
    estimate = least_squares(design, outcome)
    residuals = outcome - design @ estimate
    sigma = np.sqrt(residuals @ residuals / rng.chisquare(max(len(design) - len(estimate), 1)))
    return estimate + sigma * normal_noise(_precision(design), rng)


def group_effects(
    design: Floats, rows: Indices, outcomes: Floats, factors: Sequence[Indices], rng: np.random.Generator
) -> Floats:
    """For every row of the design, the summed effects of its groups on each outcome observed in `rows`."""
    residuals = outcomes - design[rows] @ least_squares(design[rows], outcomes)
    total = np.zeros((len(design), outcomes.shape[1]))
    for groups in factors:
        total += _drawn_effects(residuals - total[rows], groups[rows], int(groups.max()) + 1, rng)[groups]
    return total


def _drawn_effects(residuals: Floats, groups: Indices, count: int, rng: np.random.Generator) -> Floats:
    """The variances are drawn as in a one-way analysis of variance, then each effect given them."""
    sizes = np.bincount(groups, minlength=count)[:, None]
    rows, filled, outcomes = len(groups), np.count_nonzero(sizes), residuals.shape[1]
    if min(filled - 1, rows - filled) < 2:
        return np.zeros((count, outcomes))
    means = group_sums(residuals, groups, count) / np.maximum(sizes, 1)
    within = ((residuals - means[groups]) ** 2).sum(axis=0) / rng.chisquare(rows - filled, outcomes)
    between = (sizes * means**2).sum(axis=0) / rng.chisquare(filled - 1, outcomes)
    typical_size = (rows - (sizes**2).sum() / rows) / (filled - 1)
    variance = np.maximum(between - within, 0) / typical_size
    trust = sizes * variance / np.maximum(sizes * variance + within, np.finfo(float).tiny)
    return trust * means + np.sqrt((1 - trust) * variance) * rng.standard_normal(means.shape)
