"""A fit's summary for the terminal, from its results.json. Each function gives lines."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import click

from bayescli.language.values import number_text
from bayescli.outputs.numbers import Style, counted, estimate, percentage, significant
from bayescli.outputs.text import aligned, printable

Document = Mapping[str, Any]

_MOST_LINES = 40
_NOT_LISTED = ("group effect", "wiggle")


def fit_summary(results: Document) -> str:
    return sections(
        opening_lines(results),
        section("Notes", results["notes"]),
        section("Priors", prior_lines(results) if results["prior_only"] else []),
        section("Equation, at the means" + " of the priors" * results["prior_only"], results["equation"]),
        section("Parameters", _parameter_lines(results)),
        *answer_sections(results),
        section("Checks", [*_diagnostic_lines(results["diagnostics"]), *_prediction_lines(results)]),
        section("Sensitivity to the priors", _sensitivity_lines(results["sensitivity"])),
    )


def sections(*blocks: list[str]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block)


def section(heading: str, lines: Iterable[str]) -> list[str]:
    body = [f"  {printable(line)}" for line in lines]
    return [click.style(printable(heading), bold=True), *body] if body else []


def opening_lines(results: Document) -> list[str]:
    rows = results["rows"]
    counts = [f"{rows['used']:,} of {counted(rows['read'], 'row')} used"]
    if rows["filtered_out"]:
        counts.append(f"{rows['filtered_out']:,} filtered out")
    if dropped := rows["read"] - rows["filtered_out"] - rows["used"]:
        counts.append(f"{dropped:,} dropped for missing values ({_by_column(rows['missing'])})")
    lines = [*(" ".join(formula.split()) for formula in results["formula"]), f"family: {results['family']}"]
    lines.append("; ".join(counts))
    if rows["imputations"]:
        filled = f" of the missing values ({_by_column(rows['imputed'])})" if rows["imputed"] else ""
        lines.append(f"{rows['imputations']} imputations{filled}, fitted one by one and pooled")
    if results["prior_only"]:
        lines.append("From the priors alone: the outcome's values were not fitted.")
    return section(results["title"] or "Model", lines)


def prior_lines(results: Document) -> list[str]:
    rows = [
        [line["parameter"], line["prior"], "default" if line["is_default"] else "stated", line["remark"]]
        for line in results["priors"]
    ]
    return aligned(rows, labels=4)


def answer_sections(results: Document, elsewhere: str = "questions.csv") -> list[list[str]]:
    return [
        _answer_section(name, results["asked"][name], cells, elsewhere)
        for name, cells in results["questions"].items()
    ]


def problem_lines(problems: Iterable[Document]) -> list[str]:
    """Each piece of advice once, with the first finding that led to it."""
    by_advice: dict[str, list[Document]] = {}
    for problem in problems:
        by_advice.setdefault(problem["advice"], []).append(problem)
    lines = []
    for advice, found in by_advice.items():
        for problem in found[:3]:
            where = f"Imputation {problem['imputation']}: " if problem["imputation"] else ""
            lines.append(where + problem["finding"])
        lines += [f"And {len(found) - 3} more like these."] * (len(found) > 3) + [f"  {advice}"]
    return lines


def described(cell: Document) -> str:
    """What tells one of an answer's quantities from the others, apart from its row's number."""
    labels = [f"{name}={_label(value)}" for name, value in cell["labels"].items()]
    return ", ".join([*labels, *([] if cell["category"] is None else [cell["category"]])])


def _by_column(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name}: {count:,}" for name, count in counts.items())


def _headings(interval: float, kind: str) -> list[str]:
    ends = [percentage((1 - interval) / 2), percentage((1 + interval) / 2)]
    if kind == "hdi":
        ends = [f"{percentage(interval)} HDI from", "to"]
    return ["mean", "sd", "median", "MAD_SD", *ends]


def _figures(cell: Document, style: Style = None) -> list[str]:
    spread = cell["mad_sd"] or cell["sd"]
    mean, median, lower, upper = (
        estimate(cell[n], spread, style) for n in ("mean", "median", "lower", "upper")
    )
    return [
        mean,
        significant(cell["sd"], 3, style),
        median,
        significant(cell["mad_sd"], 3, style),
        lower,
        upper,
    ]


def _parameter_lines(results: Document) -> list[str]:
    parameters = results["parameters"]
    listed = [name for name, cell in parameters.items() if cell["kind"] not in _NOT_LISTED]
    coefficients = [name for name in listed if parameters[name]["kind"] == "coefficient"]
    left_out = set(coefficients[_MOST_LINES:])
    shown = dict.fromkeys(name for name in listed if name not in left_out)
    rows = [["", *_headings(results["interval"]["probability"], results["interval"]["kind"]), "R-hat", "ESS"]]
    for name in shown:
        cell = parameters[name]
        rows.append([name, *_figures(cell), _decimals(cell["rhat"], 2), _decimals(cell["ess_bulk"], 0)])
    rest = Counter(cell["kind"] for name, cell in parameters.items() if name not in shown)
    more = " and ".join(counted(count, kind) for kind, count in rest.items())
    return aligned(rows) + [f"summary.csv has the rest: {more}."] * bool(rest)


def _answer_section(name: str, asked: Document, cells: list[Document], elsewhere: str) -> list[str]:
    style, shown = asked["format"], cells[:_MOST_LINES]
    names = [described(cell) or (f"row {cell['row']}" if len(cells) > 1 else "") for cell in shown]
    if len(set(names)) < len(names):
        names = [f"row {cell['row']}: {text}" for cell, text in zip(shown, names, strict=True)]
    if asked["kind"] in ("logical", "category"):
        rows = [["", "probability"]] + [[_probability(cell["mean"], style)] for cell in shown]
    else:
        headings = _headings(asked["interval"], asked["interval_kind"])
        levels = [level for level in asked["quantiles"] if percentage(float(level)) not in headings]
        rows = [["", *headings, *(percentage(float(level)) for level in levels)]]
        for cell in shown:
            rows.append(
                _figures(cell, style) + [estimate(cell["quantiles"][p], cell["sd"], style) for p in levels]
            )
    lines = aligned([rows[0], *([text, *row] for text, row in zip(names, rows[1:], strict=True))])
    if len(cells) > len(shown):
        lines.append(f"{elsewhere} has the other {len(cells) - len(shown):,}.")
    ask = " ".join(asked["ask"].split())
    heading = ask if name == asked["ask"] else f"{name}: {ask}"
    return section(asked["title"], [heading, *lines]) if asked["title"] else section(heading, lines)


def _probability(share: float | None, style: Style) -> str:
    """Draws cannot show that something is impossible or certain."""
    if share in (0, 1):
        return "in every draw" if share else "in no draw"
    return estimate(share, share and 10 * (1 - share), style)


def _label(value: object) -> str:
    if isinstance(value, float | int):
        return number_text(float(f"{value:.7g}") if value % 1 else value)
    return "NA" if value is None else str(value)


def _decimals(number: float | None, places: int) -> str:
    return "-" if number is None else f"{number:,.{places}f}"


def _diagnostic_lines(found: Document) -> list[str]:
    retries = len(found["attempts"]) - 1
    after = f", after {'1 retry' if retries == 1 else f'{retries} retries'}" if retries else ""
    verdict = "Sampling FAILED its checks" if found["problems"] else "Sampling passed its checks"
    return [
        f"{verdict}{after}: {found['draws']:,} draws in {counted(found['chains'], 'chain')}.",
        f"{counted(found['divergences'], 'divergence')}, R-hat at most {_decimals(found['max_rhat'], 3)}, "
        f"ESS at least {_decimals(found['min_ess_bulk'], 0)} (bulk) "
        f"and {_decimals(found['min_ess_tail'], 0)} (tail).",
    ]


def _prediction_lines(results: Document) -> list[str]:
    if not (loo := results["loo"]):
        return []
    counts = loo["pareto_k"]
    elpd, se, p_loo = (_decimals(loo[name], 1) for name in ("elpd", "se", "p_loo"))
    lines = [f"LOO: elpd {elpd} (se {se}), p_loo {p_loo}."]
    if high := counts["high"] + counts["very_high"]:
        where = f"{counted(high, 'row')} (see fitted.csv)"
        lines.append(f"Pareto k is above {counts['limit']:.2g} in {where}, so this elpd may be too high.")
    fit = [f"RMSE {significant(results['rmse'])}"] if results["rmse"] is not None else []
    if results["r_squared"]:
        fit.append(f"Bayesian R² {significant(results['r_squared']['median'])}")
    return lines + [", ".join(fit) + "."] * bool(fit)


def _sensitivity_lines(leanings: list[Document]) -> list[str]:
    flagged = [each for each in leanings if each["verdict"]]
    lines = [
        f"{x['name']}: {x['verdict']} (most of all the prior on {x['most_sensitive_to']})" for x in flagged
    ]
    if len(lines) > 10:
        lines[10:] = [f"results.json has the other {len(lines) - 10:,}."]
    return lines or ["No answer or main parameter leans on them."] * bool(leanings)
