"""The results table, as cells for the report and as files for a paper: CSV, Markdown and LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescli.analysis.estimates.records import Estimate, Interval, ResultsTable
from bayescli.analysis.results import Results
from bayescli.errors import listing
from bayescli.outputs.csv_table import CsvColumn, csv_bytes
from bayescli.outputs.findings import Document, misfits
from bayescli.outputs.numbers import ColumnFormat, decimals, estimate, percentage
from bayescli.outputs.text import printable

_COLUMNS = (
    "outcome term estimate lower upper ratio_name ratio ratio_lower ratio_upper "
    "p_positive p_negative in_rope rope interval"
)
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&$#!@^]")
_LATEX = {each: "\\" + each for each in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after \\ it would open an argument, as would a star
    "]": "{]}",
    "*": "{*}",
    "²": r"\textsuperscript{2}",
}
_R_SQUARED = (
    "R² is that of Gelman and others (2019): in each draw, the variance of the fitted means, "
    "divided by that plus the variance of the residuals."
)
CONDITIONAL = (
    "Where terms share a variable, none is its whole effect. Beside a product, a term's effect is for the "
    "other variables at 0 or at their first label."
)
_MARGINAL = "The marginal one sets the groups' effects to zero, and the conditional one includes them."


@dataclass(frozen=True)
class Written:
    """The first row is the header, and the first column names the rows."""

    title: str
    rows: list[list[str]]
    notes: list[str]


def results_files(results: Results, document: Document) -> dict[str, bytes]:
    tables = written_tables(results, document, for_print=True)
    texts = {"table.md": map(_markdown, tables), "table.tex": map(_latex, tables)}
    files = {name: "\n".join(parts).encode(errors="replace") for name, parts in texts.items()}
    return {"table.csv": _csv(results, document), **files}


def written_tables(results: Results, document: Document, for_print: bool = False) -> list[Written]:
    """For print, an interval is one cell and a share may read <0.001. Otherwise each cell is one number."""
    return [
        Written(
            (table.outcome or "Between outcomes") * (len(results.tables) > 1),
            _rows(table, results, document, for_print),
            _notes(table, results, document),
        )
        for table in results.tables
    ]


def interval_name(probability: float, kind: str) -> str:
    return f"{percentage(probability)} {'HDI' if kind == 'hdi' else 'interval'}"


def end_headings(probability: float, kind: str) -> list[str]:
    return [f"{end} {percentage(probability)}{' HDI' * (kind == 'hdi')}" for end in ("Lower", "Upper")]


def figures_of(value: Interval, is_ratio: bool = False) -> list[str]:
    """A ratio's ends may differ a thousandfold, so each has its own decimals."""
    ends = (value.median, value.lower, value.upper)
    if is_ratio:
        return [estimate(number, max(value.spread, abs(number - value.median) / 4)) for number in ends]
    column = ColumnFormat.of([value.median], [value.spread], None)
    return [column.write(number) for number in ends]


def _r_squared(table: ResultsTable, document: Document) -> dict[str, Interval]:
    if {"", table.outcome} & set(misfits(document)):
        return {}
    found = {"Marginal R²": table.marginal_r_squared}
    found["Conditional R²" if table.groups else "R²"] = table.r_squared
    return {name: value for name, value in found.items() if value}


def _counts(table: ResultsTable) -> dict[str, int]:
    groups = {f"Groups of {name}": count for name, count in table.groups.items()}
    return {"Rows": table.rows, **groups} if table.outcome else {}


def _rows(table: ResultsTable, results: Results, document: Document, for_print: bool) -> list[list[str]]:
    report, estimates = results.spec.report, table.estimates
    stated = report.interval, report.kind
    ends = [interval_name(*stated)] if for_print else end_headings(*stated)

    def cells(value: Interval | None, is_ratio: bool = False) -> list[str]:
        if value is None:
            return [""] * (1 + len(ends))
        centre, *both = figures_of(value, is_ratio)
        return [centre, " to ".join(both)] if for_print else [centre, *both]

    def share(value: float | None) -> str:
        text = "" if value is None else decimals(value, 3)
        return {"0.000": "<0.001", "1.000": ">0.999"}.get(text, text) if for_print else text

    header = ["Term", "Estimate", *ends]
    rows = [[each.name, *cells(each.value)] for each in estimates]
    if names := list(dict.fromkeys(each.ratio.name for each in estimates if each.ratio)):
        header += [names[0] if len(names) == 1 else "Ratio", *(f"{end} of ratio" for end in ends)]
        rows = [[*row, *cells(each.as_ratio, True)] for row, each in zip(rows, estimates, strict=True)]
    for place, heading in enumerate(["P(>0)", "P(<0)", "In ROPE"]):
        shares = [(*(each.signs or (None, None)), each.in_rope)[place] for each in estimates]
        if any(value is not None for value in shares):
            header.append(heading)
            rows = [[*row, share(value)] for row, value in zip(rows, shares, strict=True)]
    rows += [[name, *cells(value)] for name, value in _r_squared(table, document).items()]
    rows += [[name, f"{count:,}"] for name, count in _counts(table).items()]
    return [header, *(row + [""] * (len(header) - len(row)) for row in rows)]


def _notes(table: ResultsTable, results: Results, document: Document) -> list[str]:
    report, source = results.spec.report, "prior" if document["prior_only"] else "posterior"
    notes = ["Sampling failed its checks: do not rely on this table."] * bool(
        document["diagnostics"]["problems"]
    )
    kind = "highest-density" if report.kind == "hdi" else "central"
    notes.append(
        f"Estimates are {source} medians, with {kind} {percentage(report.interval)} intervals. "
        f"Probabilities are shares of {document['diagnostics']['draws']:,} draws."
    )
    with_ratios = [each for each in table.estimates if each.ratio]
    firsts = {each.ratio: each.name for each in reversed(with_ratios) if each.ratio}
    for ratio in dict.fromkeys(each.ratio for each in with_ratios if each.ratio):
        where = f", as for {firsts[ratio]}" * (len(firsts) > 1)
        power = "-estimate" if ratio.sign < 0 else "estimate"
        notes.append(f"{ratio.name}{where}: exp({power}), which multiplies {ratio.of}.")
    if any(each.effect and each.effect.order > 1 for each in with_ratios):
        notes.append("For a product of terms it is a ratio of such ratios.")
    if with_ratios and table.groups:
        notes.append("Ratios compare rows within the same groups.")
    if report.exponentiate and table.outcome and not with_ratios:
        notes.append("No coefficient here has an exponential that is an odds, rate or hazard ratio.")
    notes += filter(None, [conditions(table.estimates)])
    if scale := _rope_scale(table):
        low, high = report.rope or (0, 0)
        notes.append(
            f"ROPE is the region of practical equivalence, from {low:g} to {high:g}, {scale}. "
            "For a numeric predictor that is the effect of one unit."
        )
    if shown := _r_squared(table, document):
        notes += [_R_SQUARED, *[_MARGINAL] * (len(shown) > 1)]
    return notes


def conditions(estimates: Sequence[Estimate]) -> str:
    """What the effects hold fixed or average over, if terms share a variable."""
    shared = [each for each in estimates if each.effect and each.effect.conditional]
    names = list(dict.fromkeys(name for each in shared if each.effect for name in each.effect.averaged_over))
    if not names:
        return CONDITIONAL * bool(shared)
    ratios = ", which for a ratio is the geometric mean" * any(each.ratio for each in shared)
    return (
        f"{CONDITIONAL.removesuffix('.')}, except for {listing(names, '')}. "
        f"There the contrasts sum to zero, so the effect is the unweighted mean over the labels{ratios}."
    )


def _rope_scale(table: ResultsTable) -> str:
    held = [each.effect for each in table.estimates if each.effect and each.in_rope is not None]
    if not held or table.rope_is_of_ratios:
        return "for the ratio" * bool(held)
    return f"for the estimate, which is a change in {' or '.join(dict.fromkeys(x.scale for x in held))}"


def _csv(results: Results, document: Document) -> bytes:
    """With every digit, and all outcomes in one table."""
    records: list[dict[str, Any]] = []
    for table in results.tables:
        own = [_record(each, _rope_scale(table), results) for each in table.estimates]
        own += [_ends("estimate", "", x) | {"term": name} for name, x in _r_squared(table, document).items()]
        own = [record | {"interval": results.spec.report.interval} for record in own]
        own += [{"term": name, "estimate": count} for name, count in _counts(table).items()]
        records += [record | {"outcome": table.outcome} for record in own]

    def column(name: str) -> tuple[str, CsvColumn]:
        values = [record.get(name) for record in records]
        return name, values if name in ("outcome", "term", "ratio_name", "rope") else np.array(values, float)

    return csv_bytes(list(map(column, _COLUMNS.split())))


def _record(row: Estimate, rope_scale: str, results: Results) -> dict[str, Any]:
    record = {"term": row.name, **_ends("estimate", "", row.value)}
    if row.ratio and row.as_ratio:
        record |= {"ratio_name": row.ratio.name, **_ends("ratio", "ratio_", row.as_ratio)}
    if row.signs:
        record["p_positive"], record["p_negative"] = row.signs
    if row.in_rope is not None and (rope := results.spec.report.rope):
        record |= {"in_rope": row.in_rope, "rope": f"from {rope[0]:g} to {rope[1]:g}, {rope_scale}"}
    return record


def _ends(name: str, prefix: str, value: Interval) -> dict[str, Any]:
    return {name: value.median, f"{prefix}lower": value.lower, f"{prefix}upper": value.upper}


def _markdown(table: Written) -> str:
    def text(given: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", printable(given))

    header, *rows = ([*map(text, row)] for row in table.rows)
    lines = [f"| {' | '.join(row)} |" for row in (header, [":--", *["--:"] * (len(header) - 1)], *rows)]
    title = [f"### {text(table.title)}", ""] * bool(table.title)
    return "\n".join([*title, *lines, "", text(" ".join(table.notes)), ""])


def _latex(table: Written) -> str:
    def text(given: str) -> str:
        return "".join(_LATEX.get(each, each) for each in printable(given)).replace("--", "-{}-")

    def line(row: Sequence[str]) -> str:
        figures = (re.sub(r"(?<!e)-(?=\d)", "$-$", text(cell)) for cell in row[1:])
        return " & ".join([text(row[0]), *figures]) + r" \\"

    header, *rows = map(line, table.rows)
    lines = [
        r"\begin{table}",
        r"\centering\footnotesize",
        rf"\caption{{Results{f': {text(table.title)}' * bool(table.title)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(table.rows[0]) - 1)}}}",
        *(r"\hline", header, r"\hline", *rows, r"\hline"),
        r"\end{tabular}",
        rf"\par\smallskip\parbox{{\linewidth}}{{{text(' '.join(table.notes))}}}",
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])
