"""A fit's summary for the terminal, from its results.json. Each function gives lines."""

from collections.abc import Iterable, Sequence

from bayescli.errors import counted
from bayescli.outputs.findings import (
    HEAVY_TAILS,
    Document,
    bayes_factor_text,
    by_column,
    divergences_text,
    doubtful_rows,
    failed_check_lines,
    failed_checks,
    family_names,
    figure_column,
    filter_text,
    first_flagged,
    is_probability,
    listed_parameters,
    misfits,
    outcome_parts,
    passed_checks_line,
    quantile_column,
    rows_dropped,
    scope_of_figures,
    spread_over_grid,
    unlisted_kinds,
    value_names,
)
from bayescli.outputs.numbers import ColumnFormat, chance, decimals, percentage, significant
from bayescli.outputs.text import aligned, section, sections

_MOST_LINES = 40


def fit_summary(results: Document) -> str:
    source = "prior" if results["prior_only"] else "posterior"
    return sections(
        opening_lines(results),
        section("Notes", results["notes"]),
        section("Priors", prior_lines(results) if results["prior_only"] else []),
        section(f"Equation, with {source} means", results["equation"]),
        section("Parameters", parameter_lines(results)),
        *answer_sections(results),
        section("Checks", [*_diagnostic_lines(results["diagnostics"]), *_prediction_lines(results)]),
        section("Checks of the model", _check_lines(results)),
        section("Sensitivity to the priors", _sensitivity_lines(results["sensitivity"])),
    )


def opening_lines(results: Document) -> list[str]:
    rows = results["rows"]
    counts = [f"{rows['used']:,} of {counted(rows['read'], 'row')} used"]
    if kept := filter_text(rows):
        counts.append(f"{rows['filtered_out']:,} filtered out, keeping {kept}")
    elif rows["filtered_out"]:
        counts.append(f"{rows['filtered_out']:,} filtered out")
    if dropped := rows_dropped(rows):
        counts.append(f"{dropped:,} dropped for missing values ({by_column(rows['missing'])})")
    lines = [" ".join(formula.split()) for formula in results["formula"]]
    lines += [f"family: {', '.join(family_names(results))}", "; ".join(counts)]
    if rows["imputations"]:
        filled = f" of the missing values ({by_column(rows['imputed'])})" if rows["imputed"] else ""
        lines.append(f"{rows['imputations']} imputations{filled}, fitted one by one and pooled")
    if results["prior_only"]:
        whose = "outcomes'" if "outcomes" in results else "outcome's"
        lines.append(f"From the priors alone: the {whose} values were not fitted.")
    return section(results["title"] or "Model", lines)


def prior_lines(results: Document) -> list[str]:
    rows = [
        [line["parameter"], line["prior"], "default" if line["is_default"] else "stated", line["remark"]]
        for line in results["priors"]
    ]
    return aligned(rows, labels=4)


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


def misfit_lines(results: Document) -> list[str]:
    """Bayesian R² tends to a half when the fitted values run wild, so it cannot show this."""
    lines = [
        f"The fitted values miss by more than {name or 'the outcome'}'s own sd ({significant(spread)}), "
        f"so ignore {'its ' * bool(name)}R²."
        for name, spread in misfits(results).items()
    ]
    advice = "A predictor may need a log or a curve, or a prior more room."
    return lines + [advice] * bool(lines)


def _check_lines(results: Document) -> list[str]:
    lines = []
    for check in failed_checks(results):
        finding, *remedy = failed_check_lines([check])
        lines += [f"FAILED {check['name']}: {finding}", *(f"  {line}" for line in remedy)]
    return lines + passed_checks_line(results)


def _diagnostic_lines(found: Document) -> list[str]:
    retries = len(found["attempts"]) - 1
    after = f", after {'1 retry' if retries == 1 else f'{retries} retries'}" if retries else ""
    verdict = "Sampling FAILED its checks" if found["problems"] else "Sampling passed its checks"
    chains, diverged = counted(found["chains"], "chain"), divergences_text(found)
    return [
        f"{verdict}{after}: {found['draws']:,} draws in {chains}, by {found['method']}.",
        *(attempt["took_over"] for attempt in found["attempts"] if attempt["took_over"]),
        f"{diverged and diverged + ', '}R-hat at most {decimals(found['max_rhat'], 3)}, "
        f"ESS at least {decimals(found['min_ess_bulk'], 0)} (bulk) "
        f"and {decimals(found['min_ess_tail'], 0)} (tail).",
    ]


def _prediction_lines(results: Document) -> list[str]:
    if not (loo := results["loo"]):
        return []
    counts = loo["pareto_k"]
    elpd, se, p_loo = (decimals(loo[name], 1) for name in ("elpd", "se", "p_loo"))
    together = ", of a row's outcomes together" * ("outcomes" in results)
    lines = [f"LOO: elpd {elpd} (se {se}), p_loo {p_loo}{together}."]
    if loo["withheld"]:
        lines = [f"LOO: no elpd is given, because {loo['withheld']}."]
    elif high := doubtful_rows(loo):
        where = f"{counted(high, 'row')} (see fitted.csv)"
        lines.append(f"Pareto k is above {counts['limit']:.2g} in {where}, so this elpd may be too high.")
    for name, part in outcome_parts(results).items():
        fit = [f"RMSE {significant(part['rmse'])}"] if part["rmse"] is not None else []
        if part["r_squared"]:
            fit.append(f"Bayesian R² {significant(part['r_squared']['median'])}")
        lines += [f"{name}: " * bool(name) + ", ".join(fit) + f"{scope_of_figures(part)}."] * bool(fit)
    return lines + misfit_lines(results)


def _sensitivity_lines(sensitivities: list[Document]) -> list[str]:
    flagged = [each for each in sensitivities if each["verdict"]]
    lines = [
        f"{x['name']}: {x['verdict']} (most of all the prior on {x['most_sensitive_to']})" for x in flagged
    ]
    return first_flagged(lines) or ["No answer or main parameter leans on them."] * bool(sensitivities)


def parameter_lines(results: Document) -> list[str]:
    parameters = results["parameters"]
    shown = listed_parameters(parameters, _MOST_LINES)
    rows = [["", *_headings(results["interval"]["probability"], results["interval"]["kind"]), "R-hat", "ESS"]]
    for name, cell in shown.items():
        rows.append([name, *_figures(cell), decimals(cell["rhat"], 3), decimals(cell["ess_bulk"], 0)])
    rest = unlisted_kinds(results, shown)
    more = " and ".join(counted(count, kind) for kind, count in rest.items())
    lines = aligned(rows) + withheld_lines(shown.values())
    return lines + [f"summary.csv has the rest: {more}."] * bool(rest)


def answer_sections(results: Document, elsewhere: str = "questions.csv") -> list[list[str]]:
    """The leading ones come first."""
    asked = results["asked"]
    names = sorted(results["questions"], key=lambda name: not asked[name].get("lead"))
    return [_answer_section(name, asked[name], results["questions"][name], elsewhere) for name in names]


def _headings(interval: float, kind: str) -> list[str]:
    ends = [percentage((1 - interval) / 2), percentage((1 + interval) / 2)]
    if kind == "hdi":
        ends = [f"{percentage(interval)} HDI from", "to"]
    return ["mean", "sd", "median", "MAD_SD", *ends]


def _figures(cell: Document) -> list[str]:
    write = ColumnFormat(None).write
    mean, median, lower, upper = (write(cell[n], cell) for n in ("mean", "median", "lower", "upper"))
    return [mean, significant(cell["sd"]), median, significant(cell["mad_sd"]), lower, upper]


def _answer_section(name: str, asked: Document, cells: list[Document], elsewhere: str) -> list[str]:
    shown = spread_over_grid(asked, cells)[:_MOST_LINES]
    names, shared = value_names(asked, shown, len(cells))
    if asked["kind"] == "bayes_factor":
        rows = _bayes_factor_rows(shown)
    else:
        rows = (_probability_rows if is_probability(asked) else _figure_rows)(asked, shown)
    lines = [f"with {shared}"] * bool(shared)
    lines += aligned([[text, *row] for text, row in zip(["", *names], rows, strict=True)])
    lines += withheld_lines(shown)
    if asked.get("estimate") == "mean" and not is_probability(asked):
        lines.append("The estimate is the mean.")
    if len(cells) > len(shown):
        lines.append(f"{elsewhere} has the other {len(cells) - len(shown):,}.")
    ask = " ".join(asked["ask"].split())
    heading = ask if name == asked["ask"] else f"{name}: {ask}"
    return section(asked["title"], [heading, *lines]) if asked["title"] else section(heading, lines)


def _figure_rows(asked: Document, cells: Sequence[Document]) -> list[list[str]]:
    headings = _headings(asked["interval"], asked["interval_kind"])
    levels = [level for level in asked["quantiles"] if percentage(float(level)) not in headings]
    column = figure_column(cells, asked["format"])
    moment, quantile = column.write, quantile_column(asked, cells).write
    rows = [[*headings, *(percentage(float(level)) for level in levels)]]
    for cell in cells:
        tails = cell["lower"], cell["upper"], *(cell["quantiles"][level] for level in levels)
        row = [moment(cell["mean"], cell), moment(cell["sd"]), quantile(cell["median"], cell)]
        if asked.get("estimate") == "mean":
            row[0] = column.write_mean(cell["mean"], cell)
        rows.append([*row, moment(cell["mad_sd"]), *(quantile(number, cell) for number in tails)])
    return rows


def _bayes_factor_rows(cells: Sequence[Document]) -> list[list[str]]:
    rows = ([bayes_factor_text(c), "-" if c["bound"] else significant(c["mcse"], 2)] for c in cells)
    return [["Bayes factor for an effect", "Monte Carlo error"], *rows]


def _probability_rows(asked: Document, cells: Sequence[Document]) -> list[list[str]]:
    """Draws cannot show that something is impossible or certain."""
    ends = {0: "in no draw", 1: "in every draw"}
    return [
        ["probability"],
        *([ends.get(cell["mean"]) or chance(cell["mean"], asked["format"])] for cell in cells),
    ]


def withheld_lines(cells: Iterable[Document]) -> list[str]:
    if not any("withheld" in cell for cell in cells):
        return []
    return [
        f"A dash means that {HEAVY_TAILS}: a few far draws would decide them.",
        "Read the median and the interval instead.",
    ]
