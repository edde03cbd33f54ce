"""The segments' figures as tables with a row for each segment, and as text for the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from bayescli.errors import counted, listing
from bayescli.outputs.findings import (
    Document,
    bayes_factor_text,
    figure_column,
    is_probability,
    label_columns,
)
from bayescli.outputs.numbers import chance, percentage
from bayescli.outputs.segments.document import estimate_of, fitted_segments, has_interval
from bayescli.outputs.text import aligned, section, sections

MARK = "*"
_ABREAST = 3
_MOST_VALUES = 12  # of one answer: a longer one is a curve or a list of cases
_TERMINAL_QUANTITIES, _TERMINAL_SEGMENTS = 12, 40
_MEANINGS_LISTED = 4
_STATUSES = {"done": "passed", "unreliable": "FAILED its checks", "failed": "NOT FITTED"}


@dataclass
class Quantity:
    """A parameter, or one value of an answer, with its cell in each segment that has it."""

    name: str
    asked: Document | None = None
    cells: dict[str, Document] = field(default_factory=dict)
    is_comparable: bool = True

    @property
    def heading(self) -> str:
        return self.name + f" {MARK}" * (not self.is_comparable)

    def texts(self) -> dict[str, str]:
        asked, cells = self.asked, self.cells.items()
        if asked and not has_interval(asked):
            return {
                x: _probability(c["mean"]) if is_probability(asked) else bayes_factor_text(c)
                for x, c in cells
            }
        write = figure_column(list(self.cells.values()), asked["format"] if asked else None).write
        return {
            label: "{} ({} to {})".format(
                *(write(x, c) for x in (estimate_of(c, asked), c["lower"], c["upper"]))
            )
            for label, c in cells
        }


def _probability(share: float) -> str:
    """Draws cannot show that something is impossible or certain."""
    return {0.0: "in no draw", 1.0: "in every draw"}.get(share) or chance(share)


def estimates(document: Document) -> list[Quantity]:
    found: dict[str, Quantity] = {}
    # The segment with the most parameters sets their order.
    for segment in sorted(fitted_segments(document), key=lambda each: -len(each["parameters"])):
        for name, cell in segment["parameters"].items():
            _enter(found.setdefault(name, Quantity(name)), name, segment, cell)
    return list(found.values())


def answers(document: Document) -> list[Quantity]:
    """Values are matched by their labels. The leading answers come first, and long ones are left out."""
    every: list[Quantity] = []
    for name, asked in sorted(document["asked"].items(), key=lambda pair: not pair[1]["lead"]):
        found: dict[str, Quantity] = {}
        answered = [segment for segment in fitted_segments(document) if name in segment["questions"]]
        if any(len(segment["questions"][name]) > _MOST_VALUES for segment in answered):
            continue
        for segment in answered:
            cells = segment["questions"][name]
            for text, cell in zip(_value_names(cells, document["by"]), cells, strict=True):
                heading = (asked["title"] or name) + f": {text}" * bool(text)
                _enter(found.setdefault(text, Quantity(heading, asked)), name, segment, cell)
        every += found.values()
    return every


def _enter(quantity: Quantity, name: str, segment: Document, cell: Document) -> None:
    quantity.cells[segment["label"]] = cell
    quantity.is_comparable &= name not in segment["not_comparable"]


def _value_names(cells: Sequence[Document], by: str) -> list[str]:
    columns = [[f"{name} = {x}" for x in texts] for name, texts in label_columns(cells).items() if name != by]
    names = [
        ", ".join(filter(None, row)) for row in zip(*columns, [c["category"] for c in cells], strict=True)
    ]
    if len(set(names)) == len(names):
        return names
    return [f"row {cell['row']}" + f", {name}" * bool(name) for cell, name in zip(cells, names, strict=True)]


def row_name(segment: Document) -> str:
    return segment["label"] + " (unreliable)" * (segment["status"] == "unreliable")


def overview(by: str, segments: Sequence[Document]) -> list[list[str]]:
    rows = [[by, "rows", "sampling", "failed checks of the model"]]
    for segment in segments:
        failed = ", ".join(dict.fromkeys(segment.get("failed_checks", ())))
        rows.append([segment["label"], f"{segment['rows']:,}", _STATUSES[segment["status"]], failed])
    return rows if any(row[-1] for row in rows[1:]) else [row[:-1] for row in rows]


def side_by_side(
    by: str, quantities: Sequence[Quantity], segments: Sequence[Document]
) -> Iterator[list[list[str]]]:
    """Tables of a few quantities each. A dash stands where a segment lacks one."""
    for start in range(0, len(quantities), _ABREAST):
        some = quantities[start : start + _ABREAST]
        columns = [each.texts() for each in some]
        rows = [[row_name(x), *(texts.get(x["label"], "-") for texts in columns)] for x in segments]
        yield [[by, *(each.heading for each in some)], *rows]


def legend(document: Document, quantities: Sequence[Quantity]) -> str:
    source = "prior" if document["prior_only"] else "posterior"
    levels = {q.asked["interval"] if q.asked else document["interval"]["probability"] for q in quantities}
    kind = "highest-density" if document["interval"]["kind"] == "hdi" else "central"
    intervals = (
        f"{kind} {percentage(*levels)} intervals" if len(levels) == 1 else "the intervals that were asked for"
    )
    means = [
        q.name for q in quantities if q.asked and has_interval(q.asked) and q.asked["estimate"] == "mean"
    ]
    return f"Figures are {source} medians, with {intervals}." + f" Means: {listing(means)}." * bool(means)


def meaning_lines(document: Document) -> list[str]:
    """Why the marked figures cannot be compared."""
    labels: dict[str, dict[str, list[str]]] = {}
    for segment in fitted_segments(document):
        for variable, words in segment["meanings"].items():
            labels.setdefault(variable, {}).setdefault(words, []).append(segment["label"])
    lines = []
    for variable, own in labels.items():
        parts = [f"{words} in {listing(where, most=3)}" for words, where in own.items()]
        more = f"; and {len(parts) - _MEANINGS_LISTED:,} more" * (len(parts) > _MEANINGS_LISTED)
        lines.append(
            f"{variable}: {'; '.join(parts[:_MEANINGS_LISTED]) if len(own) > 1 else next(iter(own))}{more}."
        )
    advice = "To compare them, write fixed numbers, as in I((x - 50) / 10), or use a reference that all have."
    return [*lines, advice] if lines else []


def note_lines(document: Document) -> list[str]:
    """Each note once, with the segments that it is about unless it is about them all."""
    fitted, where = fitted_segments(document), dict[str, list[str]]()
    for segment in fitted:
        dropped = [f"Rows that lack {listing(list(segment['missing']))} are dropped."] * bool(
            segment["missing"]
        )
        for note in (*segment["notes"], *dropped):
            where.setdefault(note, []).append(segment["label"])
    by = document["by"]
    own = [n if len(x) == len(fitted) else f"For {by} = {listing(x, '', 3)}: {n}" for n, x in where.items()]
    return list(dict.fromkeys([*document["notes"], *own]))


def left_out(document: Document, shown: int) -> list[str]:
    """`shown` is the most estimates, and values of answers, that there was room for."""
    values = answers(document)
    long = [name for name, asked in document["asked"].items() if all(q.asked is not asked for q in values)]
    rest = sum(max(0, len(each) - shown) for each in (estimates(document), values))
    parts = [f"the long answer{'s' * (len(long) > 1)} {listing(long)}"] * bool(long)
    parts += [counted(rest, "more figure")] * bool(rest)
    return [f"segments.csv also has {' and '.join(parts)}."] * bool(parts)


def opening_lines(document: Document) -> list[str]:
    count = counted(len(document["segments"]), "segment")
    lines = [" ".join(formula.split()) for formula in document["formula"]]
    lines += [f"family: {document['family']}", f"{count} by {document['by']}, each fitted by itself"]
    return lines + ["From the priors alone."] * document["prior_only"]


def segments_summary(document: Document) -> str:
    by, every = document["by"], document["segments"]
    shown, notes = every[:_TERMINAL_SEGMENTS], note_lines(document)
    listed = [*shown, *(each for each in every[_TERMINAL_SEGMENTS:] if each["status"] != "done")]

    def tables(quantities: Sequence[Quantity]) -> list[str]:
        some = quantities[:_TERMINAL_QUANTITIES]
        lines = [line for rows in side_by_side(by, some, shown) for line in [*aligned(rows), ""]]
        return [*lines, legend(document, some)] if some else []

    rest = left_out(document, _TERMINAL_QUANTITIES)
    rest += [f"segments.csv has all {len(every):,} segments."] * (len(every) > len(shown))
    rest += [f"segments.json has all {len(notes):,} notes."] * (len(notes) > _TERMINAL_SEGMENTS)
    rows = overview(by, listed)
    return sections(
        section(document["title"] or "Model", opening_lines(document)),
        section("Segments", aligned(rows, remarks=len(rows[0]) - 2)),
        section("Notes", notes[:_TERMINAL_SEGMENTS]),
        section("Parameters", tables(estimates(document))),
        section("Answers", tables(answers(document))),
        section(f"{MARK} Not the same quantity in every segment", meaning_lines(document)),
        section("Not shown", rest),
    )
