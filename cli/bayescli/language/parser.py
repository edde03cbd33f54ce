"""Text to a syntax tree."""

import math
import re
import unicodedata
from dataclasses import replace
from functools import cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken

from bayescli import limits
from bayescli.errors import Located, Place, UserError
from bayescli.language.nodes import Binary, Call, Constant, Member, Name, Node, Parenthesised, Sum, Unary

_WORDS = {"TRUE": True, "FALSE": False, "NA": None, "Inf": math.inf}
_SPELLINGS = {"**": "^", "&&": "&"}


def parse(source: Located) -> Node:
    text = unicodedata.normalize("NFC", source.text)
    place = replace(source.place, text=text, span=None)
    if len(text) > limits.EXPRESSION_CHARACTERS:
        problem = f"this is longer than the limit of {limits.EXPRESSION_CHARACTERS:,} characters"
        raise UserError(place, problem, "Split it into derived columns or earlier questions.")
    try:
        tree = _grammar().parse(text)
    except UnexpectedInput as error:
        raise _syntax_error(place, error) from None
    _refuse_deep_nesting(tree, place)
    return _Builder(place).transform(tree)


@cache
def _grammar() -> Lark:
    return Lark.open_from_package("bayescli.language", "grammar.lark", parser="lalr", lexer="basic")


def _syntax_error(place: Place, error: UnexpectedInput) -> UserError:
    if wrapper := re.match(r"\s*(bf|mvbf|brmsformula)\(", place.text):
        remedy = (
            "List one outcome's formulas under formula. For several outcomes, write "
            "outcomes: [{formula: a ~ x}, {formula: b ~ x}], and rescor: true or false."
        )
        return UserError(place.marking(*wrapper.span(1)), f"brms's {wrapper[1]}() is not used here", remedy)
    text = place.text
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        remedy = "Close the bracket." if text.count("(") > text.count(")") else "Finish the expression."
        return UserError(place.marking(len(text), len(text) + 1), "this ends too soon", remedy)
    start = error.pos_in_stream or 0
    found = str(error.token) if isinstance(error, UnexpectedToken) else text[start]
    if found == "=":
        remedy = "Compare with ==. In a formula, write ~ between the outcome and the predictors."
    elif found in "“”‘’":
        remedy = 'Use straight quotes, as in "a". A word processor has curled these.'
    elif found in "\"'`":
        remedy = "Close the quote."
    else:
        remedy = "Check the operators and brackets. Put a name with spaces or signs in `backticks`."
    return UserError(place.marking(start, start + len(found)), f'did not expect "{found[:40]}" here', remedy)


def _refuse_deep_nesting(tree: Any, place: Place) -> None:
    level = [tree]
    for _ in range(limits.EXPRESSION_DEPTH):
        level = [child for node in level for child in getattr(node, "children", ())]
    if level:
        problem = f"this is nested deeper than the limit of {limits.EXPRESSION_DEPTH} levels"
        raise UserError(place, problem, "Use %in% c(...) for a long choice, or split it into steps.")


class _Builder(Transformer[Token, Node]):
    def __init__(self, place: Place) -> None:
        super().__init__()
        self._place = place

    def _over(self, parts: list[Any]) -> Place:
        first, last = parts[0], parts[-1]
        start = first.start_pos if isinstance(first, Token) else first.place.span[0]
        end = last.end_pos if isinstance(last, Token) else last.place.span[1]
        return self._place.marking(start or 0, end or 0)

    def number(self, parts: list[Token]) -> Node:
        return Constant(self._over(parts), float(parts[0]))

    def string(self, parts: list[Token]) -> Node:
        return Constant(self._over(parts), re.sub(r"\\(.)", r"\1", parts[0][1:-1]))

    def name(self, parts: list[Token]) -> Node:
        if parts[0] in _WORDS:
            return Constant(self._over(parts), _WORDS[parts[0]])
        return Name(self._over(parts), parts[0].strip("`"))

    def member(self, parts: list[Node]) -> Node:
        table, column = (Name(part.place, part.text) for part in parts)
        return Member(self._over(parts), table, column)

    def parenthesised(self, parts: list[Any]) -> Node:
        return Parenthesised(self._over(parts), parts[1])

    def unary(self, parts: list[Any]) -> Node:
        return Unary(self._over(parts), str(parts[0]), parts[1])

    def binary(self, parts: list[Any]) -> Node:
        left, operator, right = parts
        return Binary(self._over(parts), _SPELLINGS.get(operator, str(operator)), left, right)

    def index(self, parts: list[Any]) -> Node:
        return Binary(self._over(parts), "[", parts[0], parts[2])

    def sum(self, parts: list[Any]) -> Node:
        signs = ["+", *map(str, parts[1::2])]
        return Sum(self._over(parts), tuple(zip(signs, parts[::2], strict=True)))

    def named_argument(self, parts: list[Any]) -> tuple[str, Node]:
        return str(parts[0]), parts[1]

    def call(self, parts: list[Any]) -> Node:
        arguments = parts[2:-1]
        positional = tuple(argument for argument in arguments if isinstance(argument, Node))
        named = tuple(argument for argument in arguments if isinstance(argument, tuple))
        return Call(self._over(parts), str(parts[0]), positional, named)
