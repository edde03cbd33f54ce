"""A first spec: for a data file, or the example. No existing file is ever replaced."""

import json
import os.path
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from bayescli.analysis.description import ColumnSummary, describe_table
from bayescli.errors import Place, UserError, nearest
from bayescli.workflow.describe import dataset_in
from bayescli.workflow.stored.folder import write_whole

_PLAIN_NAME = re.compile(r"[^\W\d_][\w.]*")
_RESERVED = ("TRUE", "FALSE", "NA")
_LIKELY_OUTCOMES = ("y", "outcome", "response", "target")
_MOST_LABELS = 12


def write_example(path: Path | None) -> Path:
    example = files("bayescli") / "example"
    path = path or Path("cars.yaml")
    spec = (example / "cars.yaml").read_bytes().replace(b"cars.yaml", ascii(path.name)[1:-1].encode())
    _write_new({path.with_name("cars.csv"): (example / "cars.csv").read_bytes(), path: spec})
    return path


def write_starter(
    data: Path, path: Path | None, outcome: str | None, reading: Mapping[str, Any]
) -> tuple[Path, tuple[str, ...]]:
    """Gives the spec's path, and the notes on how the data were read."""
    dataset = dataset_in(data, reading)
    path = path or Path(f"{data.name.lstrip('.').partition('.')[0]}.yaml")
    usable = [c for c in describe_table(dataset.table) if _is_usable(c, len(dataset.table))]
    usable = [column for column in usable if column.name not in dataset.bookkeeping]
    chosen = _outcome(usable, outcome, data)
    others = [column for column in usable if column is not chosen and not column.name.lower().endswith("id")]
    predictor = min(others, key=lambda column: column.missing, default=None)
    location = Path(os.path.relpath(data.resolve(), path.resolve().parent)).as_posix()
    keys = "".join(f", {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in reading.items())
    source = f"{{path: {_in_yaml(location)}{keys}}}" if keys else _in_yaml(location)
    _write_new({path: _spec_text(source, chosen, predictor, list(dataset.table.columns)).encode()})
    return path, dataset.notes


def _is_usable(column: ColumnSummary, rows: int) -> bool:
    few_labels = column.kind != "label" or column.distinct <= min(_MOST_LABELS, (rows - column.missing) / 2)
    can_be_named = column.name.isprintable() and "`" not in column.name
    return column.distinct > 1 and few_labels and can_be_named and column.kind != "date" and not column.fault


def _outcome(usable: Sequence[ColumnSummary], name: str | None, data: Path) -> ColumnSummary:
    by_name = {column.name: column for column in usable}
    if name is not None and name not in by_name:
        raise UserError(Place(str(data)), f'no column "{name}" can be the outcome', nearest(name, by_name))
    if not usable:
        problem = "no column holds varying numbers, or a few labels"
        raise UserError(Place(str(data)), problem, f"See what it holds with: bayescli describe {data}")
    if name is not None:
        return by_name[name]
    likely = [column for column in usable if column.name.lower() in _LIKELY_OUTCOMES]
    return (likely or [column for column in usable if column.kind == "number"] or usable)[-1]


def _spec_text(source: str, outcome: ColumnSummary, predictor: ColumnSummary | None, names: list[str]) -> str:
    formula = f"{_in_formula(outcome.name)} ~ {_in_formula(predictor.name) if predictor else 1}"
    listed = ", ".join(name for name in names[:40] if name.isprintable()) + ", ..." * (len(names) > 40)
    lines = [
        "# The outcome, the predictor and the family are guesses. Change them to suit your question.",
        f"# Columns: {listed}",
        f"dataset: {source}",
        f"formula: {_in_yaml(formula)}",
        f"family: {_family(outcome)}",
        "",
        "# Priors that are left out get defaults, which `bayescli explain` shows.",
        "# priors:",
        "#   slopes: normal(0, 1)",
        "",
    ]
    if predictor is None:
        return "\n".join([*lines, "questions:", "  average: expected(data)[1]", ""])
    if predictor.kind == "number":
        ends = (f"{predictor.figures[end]:.12g}" for end in ("min", "max"))
        values = "{{from: {}, to: {}, points: 9}}".format(*ends)
    else:
        values = "all" if predictor.kind == "label" else "[FALSE, TRUE]"
    grid = f"  cases: {{grid: {{{_in_yaml(predictor.name)}: {values}}}}}"
    return "\n".join([*lines, "newdata:", grid, "", "questions:", "  average: expected(cases)", ""])


def _family(outcome: ColumnSummary) -> str:
    if outcome.kind == "label":
        return "bernoulli" if outcome.distinct == 2 else "categorical"
    is_flag = outcome.distinct == 2 and (outcome.figures["min"], outcome.figures["max"]) == (0, 1)
    return "bernoulli" if is_flag else "gaussian"


def _in_formula(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) and name not in _RESERVED else f"`{name}`"


def _in_yaml(text: str) -> str:
    is_plain = re.fullmatch(r"[\w.][\w./ ~-]*", text) and text.lower() != "null" and not text.endswith(" ")
    return text if is_plain else json.dumps(text, ensure_ascii=False)


def _write_new(contents: dict[Path, bytes]) -> None:
    for path, content in contents.items():
        if os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content):
            raise UserError(
                Place(str(path)), "this file exists already", "Move it, or give another --output."
            )
    for path, content in contents.items():
        write_whole(path, content)
