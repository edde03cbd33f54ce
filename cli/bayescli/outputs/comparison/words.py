"""A comparison in words and cells, for the terminal and the report alike."""

from bayescli.analysis.comparison.records import Comparison, DecisiveRow, Standing
from bayescli.analysis.comparison.standings import LEAST_DIFFERENCE, is_clear
from bayescli.errors import counted
from bayescli.outputs.numbers import significant

LEGEND = (
    "elpd sums the log predictive density of the held-out rows: higher is better. p_loo is the effective "
    "number of parameters, weight the model's share in the best mixture, and RMSE that of held-out means."
)


def method_sentence(comparison: Comparison) -> str:
    method, rows = comparison.method, counted(comparison.row_count, "row")
    match method.kind:
        case "loo":
            return f"Leave-one-out cross-validation on {rows}"
        case "kfold":
            return f"{method.folds}-fold cross-validation on {rows}"
    return f"Cross-validation on {rows} in {method.folds} folds, each {method.column} held out whole"


def verdicts(comparison: Comparison) -> list[str]:
    best, *others = comparison.standings
    lines = []
    for other in others:
        lines.append(_verdict(best.name, other.name, other.elpd_diff, other.se_diff))
        if row := other.decisive:
            lines.append(f"Row {row.row} {_role(other, row)}, so check it. Without its score:")
            lines[-1] += f" {_verdict(best.name, other.name, row.elpd_diff, row.se_diff)}"
    return lines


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


def _role(other: Standing, row: DecisiveRow) -> str:
    if other.verdict == "worse":
        return "decides this"
    return "hides a difference" if is_clear(row.elpd_diff, row.se_diff) else "has most of the say in this"


def _verdict(best: str, other: str, difference: float, se: float) -> str:
    gap = f"{abs(difference):,.1f} in elpd (se {se:,.1f})"
    if is_clear(difference, se):
        ahead, behind = (best, other) if difference < 0 else (other, best)
        return f"{ahead} predicts better than {behind}, by {gap}."
    small = abs(difference) < LEAST_DIFFERENCE
    reason = f"under {LEAST_DIFFERENCE}" if small else "under twice its standard error"
    return f"No clear difference between {best} and {other}: {gap} is {reason}."
