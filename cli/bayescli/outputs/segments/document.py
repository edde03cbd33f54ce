"""segments.json and segments.csv."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bayescli.outputs.csv_table import CsvColumn, csv_bytes
from bayescli.outputs.findings import Document, failed_checks, is_probability
from bayescli.spec.records import Spec

FORMAT = 1
_TEXTS = ("segment", "status", "kind", "name", "row", "labels", "category")
_FIGURES = ("estimate", "lower", "upper", "interval", "mean", "sd", "median", "rows")


def fitted_part(results: Document, decided: Mapping[str, Collection[str]], notes: Sequence[str]) -> Document:
    """From a segment's results.json. `decided` has, for each variable that differs, what rests on it."""
    names = [*results["parameters"], *results["questions"]]
    rests_on = {name: [variable for variable, own in decided.items() if name in own] for name in names}
    return {
        "status": "unreliable" if results["diagnostics"]["problems"] else "done",
        "rows": results["rows"]["used"],
        "missing": results["rows"]["missing"],
        "notes": [*results["notes"], *notes],
        "problems": results["diagnostics"]["problems"],
        "failed_checks": [check["name"] for check in failed_checks(results)],
        "parameters": results["parameters"],
        "questions": results["questions"],
        "not_comparable": {name: variables for name, variables in rests_on.items() if variables},
    }


def segments_document(
    spec: Spec, column: str, notes: Sequence[str], parts: Sequence[Document], results: Sequence[Document]
) -> Document:
    """`results` are those of the segments that were fitted."""
    asked = {name: own for each in results for name, own in each["asked"].items()}
    return {
        "format": FORMAT,
        "title": spec.title,
        "by": column,
        **{key: results[0][key] for key in ("formula", "family", "prior_only", "interval")},
        "notes": list(notes),
        "asked": {q.name.text: asked[q.name.text] for q in spec.questions if q.name.text in asked},
        "segments": list(parts),
    }


def fitted_segments(document: Document) -> list[Document]:
    return [segment for segment in document["segments"] if segment["status"] != "failed"]


def estimate_of(cell: Document, asked: Document | None) -> float:
    """The figure that stands for a parameter, or for one value of an answer."""
    if asked and asked["kind"] == "bayes_factor":
        return cell["value"]
    is_mean = asked and (is_probability(asked) or (asked["estimate"] == "mean" and "withheld" not in cell))
    return cell["mean" if is_mean else "median"]


def has_interval(asked: Document | None) -> bool:
    return not asked or not (is_probability(asked) or asked["kind"] == "bayes_factor")


def segments_csv(document: Document) -> bytes:
    records = [record for segment in document["segments"] for record in _records(segment, document)]

    def column(name: str) -> tuple[str, CsvColumn]:
        values = [record.get(name) for record in records]
        return name, np.array(values, float) if name in _FIGURES else values

    return csv_bytes([*map(column, (*_TEXTS, *_FIGURES, "remark"))])


def _records(segment: Document, document: Document) -> Iterator[Document]:
    shared = {"segment": segment["label"], "status": segment["status"], "rows": segment["rows"]}
    if segment["status"] == "failed":
        yield shared | {"remark": reason_of(segment)}
        return

    def record(name: str, cell: Document, asked: Document | None) -> dict[str, Any]:
        own = {"name": name, "estimate": estimate_of(cell, asked)}
        if has_interval(asked):
            own |= {figure: cell[figure] for figure in ("lower", "upper", "mean", "sd", "median")}
            own["interval"] = asked["interval"] if asked else document["interval"]["probability"]
        meanings = [f"{x}: {segment['meanings'][x]}" for x in segment["not_comparable"].get(name, ())]
        remarks = [f"the Bayes factor is only a bound ({cell['bound']})"] if cell.get("bound") else []
        remarks += [f"not the same quantity in every segment; here {'; '.join(meanings)}"] * bool(meanings)
        return shared | own | {"remark": "; ".join(remarks)}

    for name, cell in segment["parameters"].items():
        yield record(name, cell, None) | {"kind": cell["kind"]}
    for name, cells in segment["questions"].items():
        for cell in cells:
            labels = ", ".join(f"{key}={_text(value)}" for key, value in cell["labels"].items())
            identity = {
                "kind": "answer",
                "row": str(cell["row"]),
                "labels": labels,
                "category": cell["category"],
            }
            yield record(name, cell, document["asked"][name]) | identity


def reason_of(segment: Document) -> str:
    """Why it failed, on one line."""
    return segment["error"].partition("\n")[0]


def _text(label: object) -> str:
    return "NA" if label is None else f"{label:.15g}" if isinstance(label, float) else str(label)
