"""What the terminal and the reports both read out of results.json."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

# results.json, or any part of it.
Document = Mapping[str, Any]

HEAVY_TAILS = "the tails are too heavy for a mean and sd"
_MOST_FLAGGED = 10


def listed_parameters(parameters: Document, most_coefficients: int) -> dict[str, Document]:
    """Of the coefficients, only the first."""
    coefficients = [name for name, cell in parameters.items() if cell["kind"] == "coefficient"]
    left_out = set(coefficients[most_coefficients:])
    return {name: cell for name, cell in parameters.items() if name not in left_out}


def unlisted_kinds(results: Document, listed: Document) -> Counter[str]:
    """How many parameters of each kind only summary.csv shows."""
    rest = Counter(cell["kind"] for name, cell in results["parameters"].items() if name not in listed)
    for effects in results["effects"].values():
        rest[effects["kind"]] += effects["count"]
    return rest


def is_probability(asked: Document) -> bool:
    return asked["kind"] in ("logical", "category")


def withheld_lines(cells: Iterable[Document]) -> list[str]:
    if not any("withheld" in cell for cell in cells):
        return []
    return [
        f"A dash means that {HEAVY_TAILS}: a few far draws would decide them.",
        "Read the median and the interval instead.",
    ]


def rows_dropped(rows: Document) -> int:
    return rows["read"] - rows["filtered_out"] - rows["used"]


def by_column(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name}: {count:,}" for name, count in counts.items())


def doubtful_rows(loo: Document) -> int:
    """How many have a Pareto k above the limit."""
    return loo["pareto_k"]["high"] + loo["pareto_k"]["very_high"]


def first_flagged(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_FLAGGED
    return lines[:_MOST_FLAGGED] + [f"results.json has the other {rest:,}."] * (rest > 0)


def version_texts(record: Document) -> list[str]:
    return [text if name == "engine" else f"{name} {text}" for name, text in record["versions"].items()]
