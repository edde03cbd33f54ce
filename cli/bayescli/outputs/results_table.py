"""The results table, as cells for the report and as files for a paper: CSV, Markdown and LaTeX."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayescli.analysis.estimates.records import Estimate, Interval, ResultsTable
from bayescli.analysis.results import Results
from bayescli.errors import listing
from bayescli.outputs.csv_table import CsvColumn, csv_bytes
from bayescli.outputs.findings import Document, misfits
from bayescli.outputs.numbers import ColumnFormat, decimals, estimate, percentage
from bayescli.outputs.paper import Written, paper_files

_COLUMNS = (
    "outcome term estimate lower upper ratio_name ratio ratio_lower ratio_upper "
    "p_positive p_negative in_rope rope interval"
)
_MOST_EXTRA_PLACES = 2
_R_SQUARED = (
    "R² is that of Gelman and others (2019): in each draw, the variance of the fitted means, "
    "divided by that plus the variance of the residuals."
)
CONDITIONAL = (
    "Where terms share a variable, none is its whole effect. Beside a product, a term's effect is for the "
    "other variables at 0 or at their first label."
)
_MARGINAL = "The marginal one sets the groups' effects to zero, and the conditional one includes them."


def results_files(results: Results, document: Document) -> dict[str, bytes]:
    tables = written_tables(results, document, for_print=True)
    return {"table.csv": _csv(results, document), **paper_files("table", tables)}


def written_tables(results: Results, document: Document, for_print: bool = False) -> list[Written]:
    """For print, an interval is one cell and a share may read <0.001. Otherwise each cell is one number."""
    spec, tables = results.spec, []
    for table in results.tables:
        title = (table.outcome or "Between outcomes") * (len(results.tables) > 1)
        about = f"for {table.outcome}" if table.outcome else "between outcomes"
        caption = f"{spec.title}: estimates {about}" if spec.title else f"Estimates {about}"
        rows, notes = _rows(table, results, document, for_print), _notes(table, results, document)
        tables.append(Written(title, rows, notes, caption, spec.name + f"-{title}" * bool(title)))
    return tables


def warnings_of(document: Document) -> list[str]:
    return ["Sampling failed its checks: do not rely on this table."] * bool(
        document["diagnostics"]["problems"]
    )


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


def _shared_column(values: Sequence[Interval]) -> ColumnFormat:
    """The decimals that most of them need, and at least one digit of the smallest spread."""
    each = (ColumnFormat.of([x.median], [x.spread], None).places for x in values)
    places = sorted(own for own in each if own is not None)
    return ColumnFormat(max(places[len(places) // 2], places[-1] - 1) if places else None)


def _in_column(value: Interval, column: ColumnFormat, is_ratio: bool) -> list[str]:
    """One on a far coarser scale than the rest keeps its own decimals."""
    own = ColumnFormat.of([value.median], [value.spread], None).places
    if own is None or column.places is None or abs(column.places - own) > _MOST_EXTRA_PLACES:
        return figures_of(value, is_ratio)
    return [column.write(number) for number in (value.median, value.lower, value.upper)]


def _r_squared(table: ResultsTable, document: Document) -> dict[str, Interval]:
    if {"", table.outcome} & set(misfits(document)):
        return {}
    found = {"Marginal R²": table.marginal_r_squared}
    found["Conditional R²" if table.groups else "R²"] = table.r_squared
    return {name: value for name, value in found.items() if value}


def _counts(table: ResultsTable) -> dict[str, int]:
    groups = {f"Groups of {name}": count for name, count in table.groups.items()}
    events = {} if table.events is None else {"Rows with an event": table.events}
    return {"Rows": table.rows, **events, **groups} if table.outcome else {}


def _rows(table: ResultsTable, results: Results, document: Document, for_print: bool) -> list[list[str]]:
    report, estimates = results.spec.report, [each for each in table.estimates if each.is_shown]
    plain = _shared_column([each.value for each in estimates])
    of_ratios = _shared_column([each.as_ratio for each in estimates if each.as_ratio])
    stated = report.interval, report.kind
    ends = [interval_name(*stated)] if for_print else end_headings(*stated)

    def cells(value: Interval | None, column: ColumnFormat, is_ratio: bool = False) -> list[str]:
        if value is None:
            return [""] * (1 + len(ends))
        centre, *both = _in_column(value, column, is_ratio)
        return [centre, " to ".join(both)] if for_print else [centre, *both]

    def share(value: float | None) -> str:
        text = "" if value is None else decimals(value, 3)
        return {"0.000": "<0.001", "1.000": ">0.999"}.get(text, text) if for_print else text

    header = ["Term", "Estimate", *ends]
    rows = [[each.name, *cells(each.value, plain)] for each in estimates]
    if names := list(dict.fromkeys(each.ratio.name for each in estimates if each.ratio)):
        header += [names[0] if len(names) == 1 else "Ratio", *(f"{end} of ratio" for end in ends)]
        rows = [
            [*row, *cells(each.as_ratio, of_ratios, True)] for row, each in zip(rows, estimates, strict=True)
        ]
    for place, heading in enumerate(["P(>0)", "P(<0)", "In ROPE"]):
        shares = [(*(each.signs or (None, None)), each.in_rope)[place] for each in estimates]
        if any(value is not None for value in shares):
            header.append(heading)
            rows = [[*row, share(value)] for row, value in zip(rows, shares, strict=True)]
    rows += [[name, *cells(value, ColumnFormat(None))] for name, value in _r_squared(table, document).items()]
    rows += [[name, f"{count:,}"] for name, count in _counts(table).items()]
    return [header, *(row + [""] * (len(header) - len(row)) for row in rows)]


def _notes(table: ResultsTable, results: Results, document: Document) -> list[str]:
    report, source = results.spec.report, "prior" if document["prior_only"] else "posterior"
    notes = warnings_of(document)
    kind = "highest-density" if report.kind == "hdi" else "central"
    notes.append(
        f"Estimates are {source} medians, with {kind} {percentage(report.interval)} intervals. "
        f"Probabilities are shares of {document['diagnostics']['draws']:,} draws."
    )
    references = dict.fromkeys(x for each in table.estimates if each.effect for x in each.effect.references)
    notes += [f"Reference level{'s' * (len(references) > 1)}: {'; '.join(references)}."] * bool(references)
    if left_out := dict.fromkeys(x.name.partition("[")[0] for x in table.estimates if not x.is_shown):
        notes.append(f"Not shown: {listing(list(left_out), '')}.")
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
