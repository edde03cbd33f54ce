"""The keys of `dataset`, and of any other file that a spec names."""

from typing import Any, get_args

from bayescli import limits
from bayescli.errors import Located, Place, UserError
from bayescli.spec.containers import Either, Key, Named, Record, Several, Then
from bayescli.spec.rows import ROWS, some_columns
from bayescli.spec.scalars import Cell, Choice, FilePath, Pattern, Text, Verbatim, Whole
from bayescli.spec.tables import FORMATS, Contrast, DatasetSpec, Join, Missing, Source
from bayescli.spec.tree import Node

EXPRESSION = Text("an expression")
COLUMN = Text("the name of a column")
FILTER = Key(Several(EXPRESSION), "Keeps the rows for which every expression is true.", field="filters")

_SHA256 = Then(Pattern("[0-9a-fA-F]{64}", "64 hexadecimal digits"), lambda digits, _: digits.lower())
_SOURCE_KEYS = {
    "path": Key(FilePath(), "A data file, relative to this spec.", displaces=("sha256",)),
    "url": Key(Pattern(r"https?://\S+", "an http or https address"), "A download.", displaces=("sha256",)),
    "sha256": Key(_SHA256, "The SHA-256 hash that the file must have."),
    "sheet": Key(Verbatim(), "The sheet of a workbook."),
    "object": Key(Verbatim(), "The data frame in an .rda file."),
    "encoding": Key(Verbatim(), "The encoding of a text file."),
    "separator": Key(Verbatim(), "The character between the cells of a text file."),
    "decimal": Key(Choice(".", ","), "The decimal mark."),
    "na": Key(Several(Verbatim()), "The cells that mean a missing value."),
    "format": Key(Choice(*FORMATS), "The kind of file, if the end of its name does not say."),
    "header": Key(
        Several(Whole(1, limits.HEADER_LINES), may_be_empty=False), "The lines that hold the column names."
    ),
    "skip": Key(Whole(0, limits.HEADER_LINES), "How many lines after the names are not data."),
    "totals": Key(Choice("skip", "keep"), "What to do with rows that sum up other rows."),
}

SOURCE = Record(Source, _SOURCE_KEYS, short="path", one_of=("path", "url"))

_JOIN = Record(
    lambda place, by, **reading: Join(Source(place, **reading), by),
    {**_SOURCE_KEYS, "by": Key(Several(COLUMN, may_be_empty=False), "The key columns.", required=True)},
    one_of=("path", "url"),
)

_MISSING = Either(
    mapping=Record(
        lambda _, **fields: Missing("impute", **fields),
        {
            "impute": Key(
                Whole(2, limits.IMPUTATIONS), "How many data sets to fill in.", field="imputations"
            ),
            "using": Key(Several(COLUMN), "Columns outside the model that help to predict missing values."),
        },
    ),
    other=Then(Choice("drop", "error", "impute"), lambda policy, _: Missing(policy)),
)


def _distinct(labels: tuple[Located, ...], _: Node) -> tuple[Located, ...]:
    seen = set()
    for label in labels:
        if label.text in seen:
            raise UserError(label.place, f'the label "{label.text}" is listed twice', "List it once.")
        seen.add(label.text)
    return labels


def _dataset(place: Place, **fields: Any) -> DatasetSpec:
    reading = {name: fields.pop(name) for name in _SOURCE_KEYS if name in fields}
    if "rows" in fields and reading:
        raise UserError(place, f'"{next(iter(reading))}" is for a file, not for `rows`', "Remove it.")
    dataset = DatasetSpec(place, Source(place, **reading) if reading else None, **fields)
    if dataset.imputations and dataset.missing.policy == "impute":
        problem = "these data are imputed already, but `missing` asks to impute them"
        raise UserError(dataset.imputations.place, problem, "Keep one of `imputations` and `missing`.")
    return dataset


_LABELS = Then(Several(Text("a label"), may_be_empty=False), _distinct)

DATASET = Record(
    _dataset,
    {
        **_SOURCE_KEYS,
        "rows": Key(Then(ROWS, some_columns), "A small table.", displaces=tuple(_SOURCE_KEYS)),
        "join": Key(Several(_JOIN), "Tables with one row for each key, to add columns from.", field="joins"),
        "filter": FILTER,
        "recode": Key(Named(Named(Cell(), takes_null=True)), "For each column, old values and new ones."),
        "derive": Key(Named(EXPRESSION), "New columns and their expressions, in order."),
        "levels": Key(Named(_LABELS), "For each column, its labels in order; the first is the reference."),
        "contrasts": Key(Named(Choice(*get_args(Contrast))), "For each column, how its labels are coded."),
        "missing": Key(_MISSING, "What to do with rows that have missing values."),
        "imputations": Key(COLUMN, "The column that numbers stacked data sets, imputed elsewhere."),
    },
    short="path",
    one_of=("path", "url", "rows"),
)
