"""The report on all the segments."""

import shlex
from collections.abc import Sequence

from bayescli.errors import counted, listing
from bayescli.outputs.findings import Document
from bayescli.outputs.plots.picture import Picture, heading_from
from bayescli.outputs.report.page import (
    Bullets,
    Callout,
    CodeBlock,
    PageBlock,
    Section,
    Shown,
    long_table,
    page,
)
from bayescli.outputs.segments import tables
from bayescli.outputs.segments.document import reason_of
from bayescli.spec.records import Spec

_MOST_QUANTITIES, _MOST_LINES = 48, 30


def segments_report(document: Document, pictures: Sequence[Picture], spec: Spec) -> str:
    by, segments = document["by"], document["segments"]

    def figures(part: str, quantities: Sequence[tables.Quantity]) -> list[PageBlock]:
        some = quantities[:_MOST_QUANTITIES]
        shown: list[PageBlock] = [Shown(each, spec.report.image) for each in pictures if each.section == part]
        shown += [long_table(rows) for rows in tables.side_by_side(by, some, segments)]
        return [*shown, tables.legend(document, some)] if some else []

    opening: list[PageBlock] = [*filter(None, [spec.report.summary]), _verdict(document)]
    if meanings := tables.meaning_lines(document):
        headline = f"Figures marked {tables.MARK} are not the same quantity in every segment."
        opening.append(Callout(False, headline, meanings))
    header, *rows = tables.overview(by, segments)
    header = [by, *map(heading_from, header[1:]), "Its own outputs"]
    rows = [[*row, each.get("folder", "")] for row, each in zip(rows, segments, strict=True)]
    notes = tables.note_lines(document) + tables.left_out(document, _MOST_QUANTITIES)
    options = ["--by", by, "--seed", str(spec.sampling.seed), "--engine", spec.sampling.engine]
    command = shlex.join(
        ["bayescli", "fit", spec.path.name, *options, *["--prior-only"] * document["prior_only"]]
    )
    sections = [
        Section("Answers", figures("answers", tables.answers(document))),
        Section("Parameters", figures("parameters", tables.estimates(document))),
        Section("Segments", [long_table([header, *rows], labels=len(header))]),
        Section("Notes", [Bullets(notes)] if notes else []),
        Section(
            "Model", [Bullets(tables.opening_lines(document)), CodeBlock(command), CodeBlock(spec.merged)]
        ),
    ]
    return page(f"{document['title'] or heading_from(spec.name)}, by {by}", opening, sections)


def _verdict(document: Document) -> Callout:
    by, segments = document["by"], document["segments"]
    troubles: dict[str, list[str]] = {}
    for each in (each for each in segments if each["status"] != "done"):
        if each["status"] == "failed":
            trouble = f"not fitted. {reason_of(each)}"
        else:
            trouble = f"sampling failed its checks: {each['problems'][0]['finding']}"
        troubles.setdefault(trouble, []).append(each["label"])
    if not troubles:
        return Callout(True, "Every segment was fitted, and its sampling passed the checks.")
    count = sum(map(len, troubles.values()))
    headline = f"There is no result to rely on for {count:,} of {counted(len(segments), 'segment')}."
    lines = [f"For {by} = {listing(labels, '')}: {trouble}" for trouble, labels in troubles.items()]
    return Callout(False, headline, lines[:_MOST_LINES])
