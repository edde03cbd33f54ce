"""A page and its blocks. A plain string is a paragraph. All text is escaped when the page is rendered."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

import bayescli
from bayescli.outputs.plots.picture import Image, Picture
from bayescli.outputs.text import without_escape_codes


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Callout:
    """A finding that stands out: reassuring if `passed`, and else a warning."""

    passed: bool
    headline: str
    lines: Sequence[str] = ()


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]


@dataclass(frozen=True)
class CellTable:
    """A table whose first row is its header. The first `labels` columns hold text, and the others numbers."""

    rows: Sequence[Sequence[str]]
    labels: int = 1
    note: str = ""


@dataclass(frozen=True)
class Facts:
    pairs: Mapping[str, str]


@dataclass(frozen=True)
class CodeBlock:
    text: str


@dataclass(frozen=True)
class Equations:
    """MathML. A line may break between its pieces."""

    lines: Sequence[Sequence[Markup]]


@dataclass(frozen=True)
class Shown:
    """A picture inside the page. A browser cannot show a PDF as an image, so that becomes a PNG."""

    picture: Picture
    image: Image = "png"

    @property
    def source(self) -> str:
        is_svg = self.image == "svg"
        encoded = base64.b64encode(self.picture.render("svg" if is_svg else "png")).decode()
        return f"data:image/{'svg+xml' if is_svg else 'png'};base64,{encoded}"


PageBlock = str | Heading | Callout | Bullets | CellTable | Facts | CodeBlock | Equations | Shown


@dataclass(frozen=True)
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
        version=bayescli.__version__,
    )
    return "\n".join(map(without_escape_codes, html.split("\n")))
