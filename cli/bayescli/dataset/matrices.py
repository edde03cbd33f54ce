"""Square tables whose rows and columns are known by their labels."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

import numpy as np

from bayescli import limits
from bayescli.dataset.numerals import parse_numbers
from bayescli.dataset.readers.cells import Column, Unreadable
from bayescli.dataset.readers.formats import read_cells
from bayescli.dataset.texts import tidy
from bayescli.errors import Place, UserError, listing, nearest
from bayescli.immutable import immutable
from bayescli.language.values import Floats, Value
from bayescli.spec.records import MatrixSpec
from bayescli.spec.tables import Source

_NUMERAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_PANDAS_INDEX = "__index_level_0__"
_WEIGHTS = ("weights", "weight", "w")
_TREE = re.compile(rb"\s*(#nexus|(\[[^]]*\]\s*)?\((\s*\(|[^,()\n]+:[\d.]+[^,()\n]*,))", re.IGNORECASE)
_LAYOUT = "Put the labels in its first row and its first column. For a list of neighbours, use pairs."


@immutable(eq=False)
class Matrix:
    """The columns are in the order of the rows, which is the file's. A blank cell is NaN."""

    name: str
    place: Place
    labels: tuple[str, ...]
    values: Floats

    def sorted(self) -> "Matrix":
        """So that nothing depends on the order in the file."""
        order = sorted(range(len(self.labels)), key=lambda n: _rank(self.labels[n]))
        labels = tuple(self.labels[n] for n in order)
        return replace(self, labels=labels, values=self.values[np.ix_(order, order)])

    def mirrored(self) -> "Matrix":
        """With each blank cell filled from across the diagonal."""
        return replace(self, values=np.where(np.isnan(self.values), self.values.T, self.values))

    @property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(ascii(self.labels).encode())
        digest.update(np.ascontiguousarray(self.values + 0.0, dtype="<f8").data)
        return digest.hexdigest()

    def first(self, cells: np.ndarray) -> tuple[int, int]:
        row, column = np.argwhere(cells)[0].tolist()
        return row, column

    def cell(self, row: int, column: int) -> str:
        """For a message."""
        return f'{self.values[row, column]:g} in row "{self.labels[row]}", column "{self.labels[column]}"'


def label_finder(labels: Sequence[str]) -> Callable[[str], int | None]:
    """A label's place. 07, 7 and 7.0 are one label, unless several of them are there."""
    exact, keys = {label: place for place, label in enumerate(labels)}, list(map(_key, labels))
    counts = Counter(keys)
    loose = {key: place for place, key in enumerate(keys) if counts[key] == 1}
    return lambda label: exact.get(label, loose.get(_key(label)))


def same_numbers(labels: Iterable[str]) -> list[list[str]]:
    """Each set of labels that spell one number in several ways."""
    spellings: dict[object, list[str]] = {}
    for label in labels:
        spellings.setdefault(_key(label), []).append(label)
    return [own for own in spellings.values() if len(own) > 1]


def read_matrix(name: str, spec: MatrixSpec) -> Matrix:
    headers: set[str] = set()

    def as_text(header: str) -> bool:
        """A very wide file is refused before its cells are read."""
        headers.add(header)
        if len(headers) > limits.MATRIX_LABELS + 2:
            raise _too_large()
        return True

    _refuse_tree(name, spec.source)
    file, cells = read_cells(replace(spec.source, is_matrix=True), as_text)
    columns = [each for each in cells.columns if tidy(each.header) or any(_labels(each.value))]
    try:
        if not columns or not len(columns[0].value.numbers):
            raise Unreadable("it has no rows", _LAYOUT)
        are_pairs = spec.pairs or [each.header for each in columns if tidy(each.header)][:2] == ["from", "to"]
        labels, values = (
            _from_pairs(columns, spec.source) if are_pairs else _from_square(columns, spec.source)
        )
    except Unreadable as error:
        problem, remedy = error.args
        raise UserError(spec.source.place, f"cannot read {name} from {file}: {problem}", remedy) from None
    return Matrix(name, spec.source.place, tuple(labels), values)


def _refuse_tree(name: str, source: Source) -> None:
    """Newick and NEXUS files. Any other trouble with the file is left for its reader to tell."""
    with suppress(OSError, ValueError):
        if source.path and source.path.is_file():
            with source.path.open("rb") as file:
                is_tree = _TREE.match(file.read(1000))
            if is_tree:
                problem = f"cannot read {name} from {source.path.name}: it is a tree, and not a matrix"
                remedy = 'Save its correlations, as in R: write.csv(ape::vcv(tree, corr = TRUE), "A.csv").'
                raise UserError(source.place, problem, remedy)


def _too_large(hint: str = "") -> Unreadable:
    problem = f"it has more than the limit of {limits.MATRIX_LABELS:,} labels"
    return Unreadable(problem, f"Keep only the labels that the data and the questions need.{hint}")


def _key(label: str) -> Decimal | str:
    return Decimal(label) if _NUMERAL.fullmatch(label) else label


def _rank(label: str) -> tuple[bool, Decimal | str, str]:
    return isinstance(key := _key(label), str), key, label


def _labels(value: Value) -> list[str]:
    return [tidy(text or "") for text in value.texts()]


def _refuse_repeats(labels: Iterable[str], noun: str) -> None:
    for label, count in Counter(labels).items():
        if count > 1:
            raise Unreadable(f'{count} {noun} have the label "{label}"', "Give each label once.")


def _from_square(columns: list[Column], source: Source) -> tuple[list[str], Floats]:
    if (count := len(columns[0].value.numbers)) > limits.MATRIX_LABELS:
        raise _too_large(" For a list of neighbours, use pairs.")
    if len(columns) == count + 2 and not tidy(columns[0].header):  # R's numbering, before the labels
        columns = columns[1:]
    _refuse_bare_numbers(columns)
    typed = [n for n, c in enumerate(columns) if c.form == "string" or c.header == _PANDAS_INDEX]
    labels = _labels(columns.pop(typed[0] if len(typed) == 1 else 0).value)
    if len(columns) != count:
        problem = f"it is not square: beside the labels, it has {count:,} by {len(columns):,} cells"
        raise Unreadable(problem, _LAYOUT)
    headers = [tidy(column.header) for column in columns]
    if "" in labels or "" in headers:
        raise Unreadable("a row or a column has no label", _LAYOUT)
    _refuse_repeats(labels, "rows")
    places = _places(headers, labels)
    _refuse_repeats((labels[place] for place in places), "columns")
    values = np.empty((count, count))
    for place, numbers in zip(places, _all_numbers(columns, source), strict=True):
        values[:, place] = numbers
    return labels, values


def _refuse_bare_numbers(columns: list[Column]) -> None:
    """With no labels, the first row and column hold values, which repeat or are fractions."""
    headers = [tidy(column.header) for column in columns]
    if not all(map(_NUMERAL.fullmatch, headers)):
        return
    if len(set(headers[1:])) < len(headers[1:]) or any(float(header) % 1 for header in headers):
        problem = "it has no labels, so its rows cannot be matched to the groups"
        remedy = "Put the groups' labels in a first row and a first column, as R's write.csv() does."
        raise Unreadable(problem, remedy)


def _places(headers: Sequence[str], labels: Sequence[str]) -> list[int]:
    """Of each column among the rows. R turns the name `1 a` into X1.a, and no names into V1, V2."""
    if list(headers) == [f"V{n + 1}" for n in range(len(labels))] and set(headers).isdisjoint(labels):
        return list(range(len(labels)))
    find, find_as_in_r = label_finder(labels), label_finder([re.sub(r"\W", ".", each) for each in labels])
    places = []
    for header in headers:
        tries = find(header), find_as_in_r(header), find_as_in_r(header.removeprefix("X"))
        if (place := next((each for each in tries if each is not None), None)) is None:
            raise Unreadable(f'it has a column "{header}", but no such row', nearest(header, labels))
        places.append(place)
    return places


def _all_numbers(columns: list[Column], source: Source) -> Iterator[Floats]:
    has_commas = any("," in text for column in columns for text in column.value.levels)
    mark = source.decimal or ("," if has_commas else ".")
    return (_numbers(column, mark, source.na or ("NA", "NaN", "nan")) for column in columns)


def _numbers(column: Column, mark: str, blanks: Sequence[str]) -> Floats:
    value = column.value
    numbers = value.numbers
    if value.kind == "label":
        texts = [{"TRUE": "1", "FALSE": "0"}.get(text.upper(), text) for text in map(tidy, value.levels)]
        parsed = parse_numbers(texts, mark)
        for text in (t for t, n in zip(texts, parsed, strict=True) if n is None and t and t not in blanks):
            raise Unreadable(f'column "{column.header}" has "{text[:60]}", which is not a number', _LAYOUT)
        kept = [None if text in blanks else number for text, number in zip(texts, parsed, strict=True)]
        numbers = np.array([*kept, None], dtype=float)[value.codes]
    if np.isinf(numbers).any():
        raise Unreadable(f'column "{column.header}" has an infinite value', "Give finite numbers.")
    return numbers


def _from_pairs(columns: list[Column], source: Source) -> tuple[list[str], Floats]:
    """A label with no partner is there without neighbours."""
    weights: Floats = np.ones(len(columns[0].value.numbers))
    if len(columns) > 2 and tidy(columns[-1].header).lower() in _WEIGHTS:
        columns, [weights] = columns[:-1], _all_numbers(columns[-1:], source)
    if len(columns) == 3:  # R and pandas save their numbering of the rows
        columns = [column for column in columns if tidy(column.header) not in ("", _PANDAS_INDEX)]
    if len(columns) != 2:
        problem = f"pairs need two columns, and it has {listing([column.header for column in columns])}"
        raise Unreadable(problem, "Keep only the two columns of labels, and any called weights.")
    ends = [_labels(column.value) for column in columns]
    # NA is a label, as for Namibia, only if it is in the first column too.
    blanks = {""} if "NA" in ends[0] else {"", "NA"}
    labels = list(dict.fromkeys(label for own in ends for label in own if label not in blanks))
    # A column with gaps is saved as 7.0 where the other has 7.
    whole = {label: re.sub(r"^([0-9]+)\.0$", r"\1", label) for label in labels}
    labels = list(dict.fromkeys(whole.values()))
    if len(labels) > limits.MATRIX_LABELS:
        raise _too_large()
    find, values = label_finder(labels), np.full((len(labels), len(labels)), np.nan)
    if any(find(tidy(column.header)) is not None for column in columns):
        raise Unreadable("its first row holds labels, not column names", "Make its first row: from,to.")
    for first, second, weight in zip(ends[0], ends[1], weights.tolist(), strict=True):
        if first not in blanks and second not in blanks:
            if np.isnan(weight):
                raise Unreadable(f'"{first}" and "{second}" have no weight', "Write 1 for neighbours.")
            values[find(whole[first]), find(whole[second])] = weight
    return labels, np.nan_to_num(np.where(np.isnan(values), values.T, values))
