"""A piece of a Stan program: its share of each block, and the data that it declares."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field
from functools import cache
from pathlib import Path
from typing import Any

from bayescli.immutable import immutable
from bayescli.language.stan import Code, number
from bayescli.parameters.blocks import Blocks

BLOCKS = (
    "functions",
    "data",
    "transformed_data",
    "parameters",
    "transformed_parameters",
    "model",
    "generated_quantities",
)

Start = Callable[[Blocks], Any]

_PACKAGE = Path(__file__).parents[1]
# Inside the package when installed; beside the source root in a checkout.
_FOLDERS = (_PACKAGE / "stan_templates", _PACKAGE.parents[1] / "stan_templates")


@immutable
class Fragment:
    """`start` gives each parameter that the fragment declares, from the model's parameters at a point."""

    blocks: Mapping[str, str] = field(default_factory=dict)
    data: Mapping[str, Any] = field(default_factory=dict)
    start: Mapping[str, Start] = field(default_factory=dict)
    defines: Code | None = None  # a local variable of the model block
    functions: tuple[str, ...] = ()  # definitions that other fragments may bring too
    standardised: tuple[str, ...] = ()  # its long vectors of parameters that are near standard normal


def render(
    template_name: str, data: Mapping[str, Any], start: Mapping[str, Start] | None = None, /, **context: Any
) -> Fragment:
    """Each Jinja block of the template is its share of the Stan block of that name."""
    template = _environment().get_template(f"{template_name}.stan.jinja")
    blocks = {name: "".join(block(template.new_context(context))) for name, block in template.blocks.items()}
    return Fragment({name: text.strip("\n") for name, text in blocks.items()}, data, start or {})


@cache
def family_functions() -> list[str]:
    """The Stan functions that families may call. Each is a template of its name."""
    return sorted(path.name.partition(".")[0] for folder in _FOLDERS for path in folder.glob("families/*"))


def family_function(name: str, safe: bool) -> str:
    return rendered(f"families/{name}", safe=safe)


def rendered(template_name: str, /, **context: Any) -> str:
    """A template that has no blocks."""
    return _environment().get_template(f"{template_name}.stan.jinja").render(context).strip("\n")


def program_text(heading: Iterable[str], fragments: list[Fragment]) -> str:
    """Fragments that bring the same function, or the same anything, bring it once."""
    shares = {name: dict.fromkeys(f.blocks[name] for f in fragments if f.blocks.get(name)) for name in BLOCKS}
    shares["functions"] = dict.fromkeys(text for f in fragments for text in f.functions) | shares["functions"]
    blocks = {name.replace("_", " "): "\n".join(share) for name, share in shares.items() if share}
    return _environment().get_template("program.stan.jinja").render(heading=heading, blocks=blocks)


def comment(text: object) -> str:
    """Users' text reaches Stan only through this filter, after `//`."""
    return "".join(c if " " <= c <= "~" and c not in "#\\" else "?" for c in str(text))[:200]


@cache
def _environment() -> Any:
    import jinja2

    # Compiling templates takes a tenth of a small job, so their bytecode is kept beside Python's own.
    compiled = Path(__file__).with_name("__pycache__")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDERS),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        bytecode_cache=jinja2.FileSystemBytecodeCache(str(compiled))
        if os.access(compiled, os.W_OK)
        else None,
    )
    environment.filters.update(comment=comment, number=number)
    return environment
