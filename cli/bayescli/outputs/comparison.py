"""A comparison in words and tables, for the terminal, the report and CSV files."""

import numpy as np

from bayescli.analysis.comparison.records import LEAST_DIFFERENCE, Comparison, DecisiveRow, Standing, is_clear
from bayescli.errors import counted
from bayescli.outputs.bayes_factors import evidence_section
from bayescli.outputs.csv_table import CsvColumn, csv_bytes
from bayescli.outputs.numbers import significant
from bayescli.outputs.text import aligned, section, sections
from bayescli.parameters.namespace import Namespace

LEGEND = (
    "elpd sums the log predictive density of the held-out rows: higher is better. p_loo is the effective "
    "number of parameters, weight the model's share in the best mixture, and RMSE that of held-out means."
)


def comparison_summary(comparison: Comparison) -> str:
    return sections(
        section(method_sentence(comparison), aligned(table_cells(comparison))),
        section("Verdict", verdicts(comparison)),
        evidence_section(comparison.evidence),
        section("Checks", pareto_lines(comparison)),
        section("Notes", comparison.notes),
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


def loo_compare_csv(comparison: Comparison) -> bytes:
    standings, candidates = comparison.standings, [each.candidate for each in comparison.standings]

    def figure(name: str) -> tuple[str, np.ndarray]:
        return name, np.array([getattr(each, name) for each in standings])

    return csv_bytes(
        [
            ("model", [each.name for each in standings]),
            *map(figure, ("elpd_diff", "se_diff", "elpd", "se", "p_loo")),
            ("looic", np.array([-2 * each.elpd for each in standings])),
            figure("weight"),
            ("rmse", np.array([each.rmse for each in candidates], dtype=float)),
            ("verdict", [each.verdict for each in standings]),
            ("cv", [str(comparison.method)] * len(standings)),
            ("rows", np.full(len(standings), comparison.row_count)),
            ("max_pareto_k", np.array([each.highest_k for each in candidates])),
            ("refitted_rows", np.array([each.refits for each in candidates])),
            ("decisive_row", [str(each.decisive.row) if each.decisive else None for each in standings]),
        ]
    )


def pointwise_csv(comparison: Comparison) -> bytes:
    columns: list[tuple[str, CsvColumn]] = [("row", comparison.rows)]
    for name, outcome in comparison.outcomes.items():
        columns.append((Namespace(name * (len(comparison.outcomes) > 1)).qualified("outcome"), outcome))
    for each in comparison.standings:
        columns += [
            (f"elpd[{each.name}]", comparison.weights * each.candidate.elpd),
            (f"pareto_k[{each.name}]", each.candidate.pareto_k),
        ]
    return csv_bytes(columns)
