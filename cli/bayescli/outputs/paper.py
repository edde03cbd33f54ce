"""Tables for a paper, in Markdown and LaTeX."""

import re
from collections.abc import Sequence

from bayescli.immutable import immutable
from bayescli.outputs.text import printable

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


@immutable
class Written:
    """The first row is the header, and the first `labels` columns name the rows. `key` is for LaTeX."""

    title: str
    rows: list[list[str]]
    notes: list[str]
    caption: str
    key: str
    labels: int = 1


def paper_files(name: str, tables: Sequence[Written]) -> dict[str, bytes]:
    texts = {f"{name}.md": map(_markdown, tables), f"{name}.tex": map(_latex, tables)}
    return {file: "\n".join(parts).encode(errors="replace") for file, parts in texts.items()}


def _markdown(table: Written) -> str:
    def text(given: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", printable(given))

    header, *rows = ([*map(text, row)] for row in table.rows)
    sides = [":--"] * table.labels + ["--:"] * (len(header) - table.labels)
    lines = [f"| {' | '.join(row)} |" for row in (header, sides, *rows)]
    title = [f"### {text(table.title)}", ""] * bool(table.title)
    return "\n".join([*title, *lines, "", text(" ".join(table.notes)), ""])


def _latex(table: Written) -> str:
    def text(given: str) -> str:
        return "".join(_LATEX.get(each, each) for each in printable(given)).replace("--", "-{}-")

    def line(row: Sequence[str]) -> str:
        figures = (re.sub(r"(?<!e)-(?=\d)", "$-$", text(cell)) for cell in row[table.labels :])
        return " & ".join([*map(text, row[: table.labels]), *figures]) + r" \\"

    key = re.sub(r"[^a-zA-Z0-9_-]", lambda found: f"-{ord(found[0]):x}" if found[0] > "~" else "-", table.key)
    header, *rows = map(line, table.rows)
    lines = [
        r"\begin{table}",
        r"\centering\footnotesize",
        rf"\caption{{{text(table.caption)}}}",
        rf"\label{{tab:{key}}}",
        rf"\begin{{tabular}}{{{'l' * table.labels}{'r' * (len(table.rows[0]) - table.labels)}}}",
        *(r"\hline", header, r"\hline", *rows, r"\hline"),
        r"\end{tabular}",
        rf"\par\smallskip\parbox{{\linewidth}}{{{text(' '.join(table.notes))}}}",
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])
