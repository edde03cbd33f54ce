"""A comparison in words and tables, for the terminal and the report."""

import shlex

from bayescli.analysis.comparison.records import (
    LEAST_DIFFERENCE,
    LEAST_ERRORS,
    Comparison,
    DecisiveRow,
    Standing,
    is_clear,
)
from bayescli.errors import counted, listing
from bayescli.outputs.bayes_factors import evidence_section
from bayescli.outputs.numbers import significant
from bayescli.outputs.score import UNRELIABLE, measure_cells
from bayescli.outputs.text import aligned, section, sections

LEGEND = (
    "elpd sums the log predictive density of the held-out rows: higher is better. p_loo is the effective "
    "number of parameters, weight the model's share in the best mixture, and RMSE that of held-out means."
)


def comparison_summary(comparison: Comparison) -> str:
    measures, labels = measure_table(comparison)
    return sections(
        section(method_sentence(comparison), aligned(table_cells(comparison))),
        section("Measures", aligned(measures, labels) if measures else []),
        section("Verdict", verdicts(comparison)),
        evidence_section(comparison.evidence),
        section("Checks", pareto_lines(comparison)),
        section("Notes", comparison.notes),
    )


def method_sentence(comparison: Comparison) -> str:
    method, rows = comparison.method, counted(comparison.row_count, "row")
    if forecasts := comparison.forecasts:
        count, _, unit = forecasts.step.partition(" ")
        steps = counted(method.horizon, unit if count == "1" and unit else "step")
        steps += f" of {forecasts.step}" * (count not in ("", "1"))
        steps = "up to " * (method.horizon > 1) + steps
        return f"Forecasts of {rows} from {method.folds} origins, {steps} ahead"
    match method.kind:
        case "loo":
            return f"Leave-one-out cross-validation on {rows}"
        case "kfold":
            return f"{method.folds}-fold cross-validation on {rows}"
        case "test":
            return f"Scores on {rows} of {method.column}"
    return f"Cross-validation on {rows} in {method.folds} folds, each {method.column} held out whole"


def picture_subtitle(comparison: Comparison) -> str:
    return UNRELIABLE if comparison.failed else method_sentence(comparison)


def verb_of(comparison: Comparison) -> str:
    """What the scores show a model to do well."""
    return "forecasts" if comparison.forecasts else "fills in gaps" if comparison.time_column else "predicts"


def verdicts(comparison: Comparison) -> list[str]:
    if failed := comparison.failed:
        return [
            f"None yet: sampling failed its checks in {listing(failed, quote='')}, so the scores cannot be "
            "relied on. Mend that, or leave the model out, and compare again.",
            *_time_caution(comparison),
        ]
    best, *others = comparison.standings
    lines = [line for other in others for line in _against(comparison, other)]
    if tied := [each for each in others if each.verdict == "no clear difference"]:
        lines.append(_preference([best, *tied]))
    return [*lines, *_time_caution(comparison)]


def _time_caution(comparison: Comparison) -> list[str]:
    if not (column := comparison.time_column):
        return []
    return [
        f"This is no test of forecasts: each row is predicted with later values of {column} in view, which "
        "favours a model that follows the data closely. To choose a forecaster, compare with "
        f"--cv {shlex.quote(f'time:{column}')} --horizon N, for forecasts N steps ahead."
    ]


def _preference(tied: list[Standing]) -> str:
    chosen = next(each for each in tied if each.preferred_for)
    others = [each for each in tied if each is not chosen and not is_clear(each.elpd_diff, each.se_diff, 1)]
    if chosen.preferred_for == "lead":
        return (
            f"Prefer {chosen.name} for now: it leads by over one standard error, and more data may settle it."
        )
    if chosen.preferred_for == "elpd":
        why = "none is simpler, and it scores no lower"
        return f"Prefer {chosen.name}, unless another is easier to explain: {why}."
    if chosen.preferred_for == "p_loo":
        figures = [f"{each.p_loo:z,.1f} in {each.name}" for each in others]
        why = f"{chosen.p_loo:z,.1f} effective parameters (p_loo)"
    else:
        figures = [f"{each.candidate.parameters:,} in {each.name}" for each in others]
        why = counted(chosen.candidate.parameters, "parameter")
    return (
        f"Prefer {chosen.name}, as it is {'the simplest' if len(others) > 1 else 'simpler'} and not clearly "
        f"worse: it has {why}, against {', '.join(figures)}."
    )


def table_cells(comparison: Comparison) -> list[list[str]]:
    """The headings, and then a row for each model. Where there are other measures, the RMSE is among them."""
    rows = [["model", "elpd_diff", "se_diff", "elpd", "se", "p_loo", "looic", "weight", "RMSE"]]
    for each in comparison.standings:
        figures = each.elpd_diff, each.se_diff, each.elpd, each.se, each.p_loo, -2 * each.elpd
        cells = [f"{figure:z,.1f}" for figure in figures]
        rows.append([each.name, *cells, f"{each.weight:.2f}", significant(each.candidate.rmse)])
    left_out = {"RMSE"} if all(each.candidate.rmse is None for each in comparison.standings) else set()
    left_out |= {"looic", "RMSE"} if comparison.standings[0].candidate.measures else set()
    return [[cell for name, cell in zip(rows[0], row, strict=True) if name not in left_out] for row in rows]


def measure_table(comparison: Comparison) -> tuple[list[list[str]], int]:
    """As `table_cells`, or nothing if there are no measures; and how many columns hold names."""
    pairs = [(each.name, own) for each in comparison.standings for own in comparison.measures_of(each)]
    cells, labels = (
        measure_cells([own for _, own in pairs], comparison.interval),
        min(2, len(comparison.outcomes)),
    )
    names = [("model", "outcome"), *((name, own.outcome) for name, own in pairs)]
    return [[*own[:labels], *row] for own, row in zip(names, cells, strict=True) if row], labels


def pareto_lines(comparison: Comparison) -> list[str]:
    """Pareto k means nothing of draws that are not from the posterior."""
    if comparison.method.kind != "loo" or comparison.failed:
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


def rests_on_a_row(other: Standing) -> bool:
    """Whether it is clearly worse than the best only with the score of one row."""
    row = other.decisive
    return bool(row and other.verdict == "worse" and not _still_worse(other, row))


def _still_worse(other: Standing, row: DecisiveRow) -> bool:
    return row.elpd_diff < 0 and is_clear(row.elpd_diff, row.se_diff, other.errors)


def _against(comparison: Comparison, other: Standing) -> list[str]:
    """A lead that one row makes is never first announced as a finding."""
    best, verb, row = comparison.standings[0].name, verb_of(comparison), other.decisive
    whole = _verdict(best, other, other.elpd_diff, other.se_diff, verb)
    if not row:
        return [whole]
    name, role = comparison.row_name(row.row), "has most of the say in this"
    if rests_on_a_row(other):
        gap = f"{-other.elpd_diff:,.1f} in elpd (se {other.se_diff:,.1f})"
        whole, role = f"The lead of {best} over {other.name}, {gap}, rests on one row.", "decides this"
    elif other.verdict != "worse" and is_clear(row.elpd_diff, row.se_diff, other.errors):
        role = "hides a difference"
    without = _verdict(best, other, row.elpd_diff, row.se_diff, verb)
    return [whole, f"Row {name} {role}, so check it. Without its score: {without}"]


def _verdict(best: str, other: Standing, difference: float, se: float, verb: str) -> str:
    gap = f"{abs(difference):,.1f} in elpd (se {se:,.1f})"
    if is_clear(difference, se, other.errors):
        ahead, behind = (best, other.name) if difference < 0 else (other.name, best)
        return f"{ahead} {verb} better than {behind}, by {gap}."
    times = "twice" if other.errors == LEAST_ERRORS else f"{other.errors:g} times"
    reason = LEAST_DIFFERENCE if abs(difference) < LEAST_DIFFERENCE else f"{times} its standard error"
    return f"No clear difference between {best} and {other.name}: {gap} is under {reason}."
