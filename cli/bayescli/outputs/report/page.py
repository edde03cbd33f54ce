"""A page and its blocks. A plain string is a paragraph. All text is escaped when the page is rendered."""

import base64
from collections.abc import Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

import bayescli
from bayescli import limits
from bayescli.immutable import immutable
from bayescli.outputs.plots.picture import Image, Picture
from bayescli.outputs.text import without_escape_codes

_MOST_UNFOLDED = 24
_WRAPPED_LABEL, _GAP = 14, 1.5
_WIDTHS = range(28, 120, 4)
_FRAME = "box-sizing: border-box; width: 100%; height: 720px; resize: vertical; border: 1px solid #dde1e6"


@immutable
class Heading:
    text: str


@immutable
class Callout:
    """A finding that stands out: reassuring if `passed`, and else a warning."""

    passed: bool
    headline: str
    lines: Sequence[str] = ()


@immutable
class Bullets:
    lines: Sequence[str]


@immutable
class CellTable:
    """A table whose first row is its header. The first `labels` columns hold text, and the others numbers.

    The first `headers` of those name the rows. With a `fold`, only those words show until it is opened.
    """

    rows: Sequence[Sequence[str]]
    labels: int = 1
    note: str = ""
    headers: int = 1
    fold: str = ""

    @property
    def header(self) -> list[str]:
        """With no heading in the corner, a spreadsheet would move the others one place left."""
        return [text or "Name" for text in self.rows[0]]

    @property
    def width(self) -> int:
        """In digits, rounded up to a step: the least room in which no figure is broken or clipped."""
        total = 0.0
        for number, (heading, *cells) in enumerate(zip(self.header, *self.rows[1:], strict=True)):
            longest = max(map(len, cells), default=0)
            least = min(longest, _WRAPPED_LABEL) if number < self.labels else longest
            total += max(least, 1.1 * max(map(len, heading.split() or [""]))) + _GAP
        return next((step for step in _WIDTHS if total <= step), _WIDTHS[-1])


def long_table(
    rows: Sequence[Sequence[str]], labels: int = 1, note: str = "", total: int = 0, headers: int = 1
) -> CellTable:
    """Folded if it is long, and cut at the limit. `total` counts its rows, if only some are given."""
    total, rows = total or len(rows) - 1, rows[: limits.REPORT_ROWS + 1]
    fold = f"All {total:,} rows" * (total > _MOST_UNFOLDED)
    if total >= len(rows):
        fold = f"The first {len(rows) - 1:,} of {total:,} rows, which is the most that a report holds"
    return CellTable(rows, labels, note, headers, fold)


@immutable
class Lead:
    """A leading answer. Each of its `values` has a name, a figure, and words such as an interval."""

    title: str
    unit: str
    values: Sequence[tuple[str, str, str]]
    note: str = ""


@immutable
class Facts:
    pairs: Mapping[str, str]


@immutable
class CodeBlock:
    text: str


@immutable
class Equations:
    """MathML. A line may break between its pieces."""

    lines: Sequence[Sequence[Markup]]


@immutable
class Shown:
    """A picture inside the page. A browser cannot show a PDF as an image, so that becomes a PNG."""

    picture: Picture
    image: Image = "png"

    @property
    def source(self) -> str:
        is_svg = self.image == "svg"
        encoded = base64.b64encode(self.picture.render("svg" if is_svg else "png")).decode()
        return f"data:image/{'svg+xml' if is_svg else 'png'};base64,{encoded}"


PageBlock = str | Heading | Callout | Bullets | CellTable | Lead | Facts | CodeBlock | Equations | Shown


@immutable
class Section:
    """A section with no blocks is left out."""

    heading: str
    blocks: Sequence[PageBlock]


def page(title: str, opening: Sequence[PageBlock], sections: Sequence[Section]) -> str:
    """`opening` stands between the title and the list of sections."""
    environment = Environment(
        loader=PackageLoader("bayescli.outputs.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    html = environment.get_template("page.html.jinja").render(
        title=title,
        opening=opening,
        sections=[section for section in sections if section.blocks],
        widths=_WIDTHS,
        version=bayescli.__version__,
    )
    return "\n".join(map(without_escape_codes, html.split("\n")))


def framed(html: str) -> str:
    """A page inside another, such as a notebook, so that neither's styles reach the other."""
    # Without its own base, a link to a section would load the outer page into the frame.
    inner = escape(html.replace("<head>", '<head><base href="about:srcdoc">', 1))
    return f'<iframe title="The report of the fit" sandbox style="{_FRAME}" srcdoc="{inner}"></iframe>'


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"
