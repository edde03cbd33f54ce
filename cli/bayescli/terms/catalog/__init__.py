"""One file for each kind of term. It sets TERM to its class, ENCODINGS to its learners, or both."""

import importlib
import pkgutil
from collections.abc import Callable
from functools import cache
from types import ModuleType

from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Call
from bayescli.terms.base import Term
from bayescli.terms.encoding import Encoding


def term_classes() -> list[type[Term]]:
    """In the order that they are learned."""
    return sorted(
        (module.TERM for module in _modules() if hasattr(module, "TERM")), key=lambda each: each.stage
    )


def encodings() -> dict[str, Callable[[Call, ColumnScope], Encoding]]:
    return {name: learn for module in _modules() for name, learn in getattr(module, "ENCODINGS", {}).items()}


def term_functions() -> list[str]:
    """The calls that must be terms of their own."""
    return [function for each in term_classes() for function in each.functions]


@cache
def _modules() -> list[ModuleType]:
    return [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
