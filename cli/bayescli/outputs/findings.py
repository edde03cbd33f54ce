"""What the terminal and the reports read out of results.json, and which of an answer's rows they show."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any

from bayescli.errors import counted, listing
from bayescli.language.values import number_text
from bayescli.model.fitted import NUTS
from bayescli.outputs.numbers import ColumnFormat, Style, estimate, significant, spread_of

# results.json, or any part of it.
Document = Mapping[str, Any]

HEAVY_TAILS = "the tails are too heavy for a mean and sd"
# A model with no predictors, or a robust one, may trail the plain average by a little.
_MISFIT = 1.25
_MOST_FLAGGED = 10
_LONG_GRID = 24
_GRID_ROWS = 12
_LEAST_POINTS = 3
_LABEL_DIGITS = 7


def divergences_text(diagnostics: Document) -> str:
    """Only NUTS can diverge. After another sampler, a count of 0 would pass for a check that was made."""
    return counted(diagnostics["divergences"], "divergence") * (NUTS in diagnostics["method"])


def first_of_each_term(names: Sequence[str], most: int) -> set[str]:
    """The terms take turns, so that a factor of many labels cannot crowd out those that come after it."""
    seen, turns = Counter[str](), {}
    for name in names:
        seen[term := re.sub(r"\[.*?\](?=:|$)", "", name)] += 1
        turns[name] = seen[term]
    return set(sorted(names, key=turns.__getitem__)[:most])


def listed_parameters(parameters: Document, most_coefficients: int) -> dict[str, Document]:
    coefficients = [name for name, cell in parameters.items() if cell["kind"] == "coefficient"]
    left_out = set(coefficients) - first_of_each_term(coefficients, most_coefficients)
    return {name: cell for name, cell in parameters.items() if name not in left_out}


def unlisted_kinds(results: Document, listed: Document) -> Counter[str]:
    """How many parameters of each kind only summary.csv shows."""
    rest = Counter(cell["kind"] for name, cell in results["parameters"].items() if name not in listed)
    for effects in results["effects"].values():
        rest[effects["kind"]] += effects["count"]
    return rest


def outcome_parts(results: Document) -> Mapping[str, Document]:
    """Where each outcome's family, RMSE and R² stand, by its name. A lone outcome needs none."""
    return results.get("outcomes") or {"": results}


def scope_of_figures(part: Document) -> str:
    """What follows an outcome's RMSE and R², if they leave out what the other rows say of a row."""
    return ", of the regression alone and not of a forecast" * bool(part.get("regression_alone"))


def family_names(results: Document) -> list[str]:
    """Families that differ are each given with their outcomes."""
    outcomes: dict[str, list[str]] = {}
    for name, part in outcome_parts(results).items():
        outcomes.setdefault(part["family"], []).append(name)
    return [family + f" ({', '.join(own)})" * (len(outcomes) > 1) for family, own in outcomes.items()]


def is_probability(asked: Document) -> bool:
    return asked["kind"] in ("logical", "category")


def rows_dropped(rows: Document) -> int:
    return rows["read"] - rows["filtered_out"] - rows["used"]


def by_column(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name}: {count:,}" for name, count in counts.items())


def doubtful_rows(loo: Document) -> int:
    """How many have a Pareto k above the limit."""
    return loo["pareto_k"]["high"] + loo["pareto_k"]["very_high"]


def misfits(results: Document) -> dict[str, float]:
    """The outcomes whose fitted values miss by more than their own sd, with that sd."""
    parts = outcome_parts(results).items()
    return {
        name: sd for name, part in parts if (sd := part.get("outcome_sd")) and part["rmse"] > _MISFIT * sd
    }


def filter_text(rows: Document) -> str:
    filters = rows.get("filter", [])
    return " & ".join(f"({each})" if len(filters) > 1 and "|" in each else each for each in filters)


def failed_checks(results: Document) -> list[Document]:
    return [each for each in results.get("checks", []) if not each["passed"]]


def failed_check_lines(failed: Sequence[Document]) -> list[str]:
    lines = []
    for check in failed:
        lines += [check["finding"], *([f"Try: {check['try']}"] if check["try"] else [])]
    return lines


def passed_checks_line(results: Document) -> list[str]:
    """One line, or none if none passed."""
    by_name: dict[str, list[str]] = {}
    for check in (each for each in results.get("checks", []) if each["passed"]):
        by_name.setdefault(check["name"], []).append(check["about"])
    parts = []
    for name, every in by_name.items():
        about = list(dict.fromkeys(every))
        many = counted(len(about), "question" if name == "extrapolation" else "column")
        parts.append(f"{name} ({listing(about, quote='') if len(about) <= 3 else many})")
    return [f"Passed: {', '.join(parts)}."] * bool(parts)


def bayes_factor_text(cell: Document) -> str:
    return f"{cell['bound'] or ''} {significant(cell['value'])}".strip()


def first_flagged(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_FLAGGED
    return lines[:_MOST_FLAGGED] + [f"results.json has the other {rest:,}."] * (rest > 0)


def version_texts(record: Document) -> list[str]:
    return [text if name == "engine" else f"{name} {text}" for name, text in record["versions"].items()]


def spread_over_grid(
    asked: Document, cells: Sequence[Document], longest: int = _LONG_GRID, rows: int = _GRID_ROWS
) -> Sequence[Document]:
    """A long grid keeps evenly spaced values of its numeric columns: the same ones for every label."""
    if not asked["over_grid"]:
        return cells
    columns = {name: _numbers(cells, name) for name in cells[0]["labels"]}
    for name, values in sorted(columns.items(), key=lambda column: -len(column[1])):
        if len(cells) > longest and len(values) > _LEAST_POINTS:
            wanted = max(_LEAST_POINTS, math.ceil(rows * len(values) / len(cells)))
            kept = _evenly(values, wanted)
            cells = [cell for cell in cells if cell["labels"][name] in kept]
    return cells


def label_columns(cells: Sequence[Document]) -> dict[str, list[str]]:
    return {name: _label_texts(cells, name) for name in cells[0]["labels"]}


def row_names(cells: Sequence[Document], equals: str = "=") -> tuple[list[str], str]:
    """What tells each quantity from the others, and the labels that they all share."""
    columns = label_columns(cells)
    columns = {name: [f"{name}{equals}{text}" for text in texts] for name, texts in columns.items()}
    varying = [texts for texts in columns.values() if len(set(texts)) > 1]
    shared = ", ".join(texts[0] for texts in columns.values() if len(set(texts)) == 1)
    if cells[0]["category"] is not None:
        varying.append([f"outcome{equals}{cell['category']}" for cell in cells])
    if len(set(zip(*varying, strict=True))) < len(cells):
        varying.insert(0, [f"row {cell['row']}" for cell in cells])
    return [", ".join(texts) for texts in zip(*varying, strict=True)], shared


def without_outcomes(cells: Sequence[Document], outcomes: Collection[str]) -> Sequence[Document]:
    """An outcome that came with the rows does not name them, unless nothing else tells them apart."""

    def kinds(own: Sequence[Document]) -> int:
        return len({tuple(cell["labels"].values()) for cell in own})

    if not any(name in cells[0]["labels"] for name in outcomes):
        return cells
    rest = [{**c, "labels": {n: x for n, x in c["labels"].items() if n not in outcomes}} for c in cells]
    return rest if kinds(rest) == kinds(cells) else cells


def value_names(
    asked: Document, shown: Sequence[Document], count: int, equals: str = "="
) -> tuple[list[str], str]:
    """As `row_names`, for some of an answer's `count` values. A lone contrast says what it compares."""
    if count > 1:
        return row_names(shown, equals)
    labels = row_names(shown, equals)[1] if asked.get("null") is not None and shown[0]["labels"] else ""
    return [", ".join(filter(None, [labels, shown[0]["category"]]))], ""


def figure_column(cells: Sequence[Document], style: Style = None) -> ColumnFormat:
    return ColumnFormat.of([cell["median"] for cell in cells], [spread_of(cell) for cell in cells], style)


def quantile_column(asked: Document, cells: Sequence[Document]) -> ColumnFormat:
    """A count's quantiles are counts."""
    column = figure_column(cells, asked["format"])
    return ColumnFormat(0, column.style) if asked["kind"] == "count" and column.places is not None else column


def _is_number(value: object) -> bool:
    return isinstance(value, float | int) and math.isfinite(value)


def _numbers(cells: Sequence[Document], name: str) -> list[float]:
    return sorted({cell["labels"][name] for cell in cells if _is_number(cell["labels"][name])})


def _evenly(values: list[float], wanted: int) -> set[float]:
    """Both ends, and about `wanted` in all: in equal steps, if a count near it allows them."""
    last = len(values) - 1
    near = (wanted - 1 + change for change in (0, -1, 1, -2, 2))
    steps = next((n for n in near if n >= _LEAST_POINTS - 1 and last % n == 0), wanted - 1)
    return {values[round(step * last / steps)] for step in range(steps + 1)}


def _label_texts(cells: Sequence[Document], name: str) -> list[str]:
    """A number with endless decimals gets only enough of them to tell it from its neighbours."""
    gap = min((high - low for low, high in pairwise(_numbers(cells, name))), default=0)

    def text(value: Any) -> str:
        if not _is_number(value):
            return "NA" if value is None or value != value else str(value)
        short = float(f"{value:.{_LABEL_DIGITS}g}")
        if value % 1 == 0 or math.isclose(short, value, rel_tol=1e-12):
            return number_text(short if value % 1 else value)
        return estimate(value, gap or abs(value) / 100).replace(",", "")

    return [text(cell["labels"][name]) for cell in cells]
