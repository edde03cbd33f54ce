"""One file for each kind of term. It sets TERM to its class, ENCODINGS to its learners, or both."""

from collections.abc import Callable

from bayescli.catalogs import registered
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Call
from bayescli.terms.base import Term
from bayescli.terms.encoding import Encoding


def term_classes() -> list[type[Term]]:
    """In the order that they are learned."""
    return sorted(registered(__name__, "TERM"), key=lambda each: each.stage)


def encodings() -> dict[str, Callable[[Call, ColumnScope], Encoding]]:
    return {name: learn for own in registered(__name__, "ENCODINGS") for name, learn in own.items()}


def term_functions() -> list[str]:
    """The calls that must be terms of their own."""
    return [function for each in term_classes() for function in each.functions]
