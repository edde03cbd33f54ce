"""A comparison in words and cells, for the terminal and the report alike."""

from bayescli.analysis.comparison.records import Comparison, Standing
from bayescli.analysis.comparison.standings import LEAST_DIFFERENCE
from bayescli.errors import counted
from bayescli.outputs.numbers import significant

LEGEND = (
    "elpd sums the log predictive density of the held-out rows: higher is better. p_loo is the effective "
    "number of parameters, weight the model's share in the best mixture, and RMSE that of held-out means."
)


def method_sentence(comparison: Comparison) -> str:
    method, rows = comparison.method, counted(len(comparison.rows), "row")
    match method.kind:
        case "loo":
            return f"Leave-one-out cross-validation on {rows}"
        case "kfold":
            return f"{method.folds}-fold cross-validation on {rows}"
    return f"Cross-validation on {rows} in {method.folds} folds, each {method.column} held out whole"


def verdicts(comparison: Comparison) -> list[str]:
    best, *others = comparison.standings
    return [_verdict(best, other) for other in others]


def table_cells(comparison: Comparison) -> list[list[str]]:
    """The headings, and then a row for each model."""
    with_rmse = any(each.candidate.rmse is not None for each in comparison.standings)
    rows = [["model", "elpd_diff", "se_diff", "elpd", "se", "p_loo", "looic", "weight", "RMSE"]]
    for each in comparison.standings:
        figures = each.elpd_diff, each.se_diff, each.elpd, each.se, each.p_loo, -2 * each.elpd
        cells = [f"{figure:z,.1f}" for figure in figures]
        rows.append([each.name, *cells, f"{each.weight:.2f}", significant(each.candidate.rmse)])
    return rows if with_rmse else [row[:-1] for row in rows]


def pareto_lines(comparison: Comparison) -> list[str]:
    if comparison.method.kind != "loo":
        return []
    lines = []
    for each in comparison.standings:
        own = each.candidate
        if own.refits:
            how = f"so {'it' if own.refits == 1 else 'each'} was left out in an exact refit"
            found = f"above {own.k_limit:.2g} in {counted(own.refits, 'row')}, {how}"
        else:
            found = f"at most {own.highest_k:z.2f}, within the limit of {own.k_limit:.2g}"
        lines.append(f"{each.name}: Pareto k is {found}.")
    return lines


def _verdict(best: Standing, other: Standing) -> str:
    gap = f"{-other.elpd_diff:z,.1f} in elpd (se {other.se_diff:,.1f})"
    if other.verdict == "worse":
        return f"{best.name} predicts better than {other.name}, by {gap}."
    reason = (
        f"under {LEAST_DIFFERENCE}"
        if -other.elpd_diff < LEAST_DIFFERENCE
        else "under twice its standard error"
    )
    return f"No clear difference between {best.name} and {other.name}: {gap} is {reason}."
