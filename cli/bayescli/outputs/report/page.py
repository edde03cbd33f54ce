"""The shell of every report."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

import bayescli
from bayescli.outputs.report.blocks import PageBlock, Section
from bayescli.outputs.text import without_escape_codes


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
