"""The ways in which YAML reads something other than what was meant, each with its remedy."""

import re
from typing import Any

import yaml

from bayescli import limits
from bayescli.errors import Place, UserError

QUOTES = "YAML gives it another meaning, so put this in quotes."
_SPLIT = "Inside { } and [ ] a comma ends the value, so put this in quotes."
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ODD_SPACE = re.compile(r"^[\xa0\u2000-\u200b\u202f\u3000\ufeff]|:[\xa0\u202f]")
_CURLY_OPENING, _CURLY_CLOSING = tuple("“‘„"), tuple("”’“")


def blamed_mark(error: yaml.MarkedYAMLError) -> Any:
    """An open quote or a lost colon is noticed lines later; other mistakes, where they are."""
    noticed_later = "simple key" in str(error.context) or "found unexpected" in str(error.problem)
    return error.context_mark if noticed_later and error.context_mark else error.problem_mark


def syntax_error(error: yaml.MarkedYAMLError, place: Place) -> UserError:
    """`place` points at the blamed mark."""
    column = place.span[0] if place.span else 0
    before, found = place.text[:column], place.text[column : column + 1]
    problem, context = error.problem or "", error.context or ""
    if place.text.startswith("```"):
        return UserError(place, "this is a Markdown fence, not YAML", "Delete the lines of backticks.")
    if place.text.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return UserError(
            place, "this is left from a merge conflict", "Keep one version, and delete the marks."
        )
    if found == "\t" or "tab character" in problem:
        return UserError(place, "a tab is used to indent", "Indent with spaces.")
    if _ODD_SPACE.search(place.text):
        return _odd_space(place)
    if "escape" in problem or "hexdecimal" in problem:
        return UserError(place, "a backslash inside double quotes starts an escape", "Use 'single quotes'.")
    if "nesting depth" in problem:
        return too_deep(place)
    if "cannot start any token" in problem:
        return UserError(place, f"a YAML value cannot start with {found}", QUOTES)
    if "quoted scalar" in context:
        return UserError(place, "this quote is never closed", "Close it.")
    if "simple key" in context:
        return UserError(place, 'this line is not "key: value"', "Put a colon and a space after the key.")
    remedy = "Check the indentation, the brackets and the space after each colon, here and on the line above."
    if ":" in before or before.lstrip().startswith("-"):
        remedy += " If the value holds quotes, brackets or a colon, put this in quotes."
    return UserError(place, f"this is not valid YAML: {problem}", remedy)


def check_scalar(event: yaml.ScalarEvent, place: Place, in_brackets: bool) -> None:
    text = event.value
    if control := _CONTROL.search(text):
        problem = f"this holds the control character U+{ord(control[0]):04X}"
        raise UserError(place, problem, "If a backslash was meant, use 'single quotes'.")
    if event.style:
        return
    if _ODD_SPACE.search(text):
        raise _odd_space(place)
    if text.startswith(_CURLY_OPENING) and (in_brackets or text.endswith(_CURLY_CLOSING)):
        raise UserError(place, "YAML does not read curly quotes as quotes", 'Use straight ones: "...".')
    if in_brackets and text.count("(") > text.count(")"):
        raise UserError(place, f'"{text[:60]}" ends inside its round brackets', _SPLIT)


def key_without_value(key: str, place: Place) -> UserError:
    """In `{income: 100,000}` YAML sees a second key, `000`."""
    remedy = "Put a space after the colon." if ":" in key else _SPLIT
    return UserError(place, f'"{key[:60]}" is read as a key with no value', remedy)


def too_deep(place: Place) -> UserError:
    return UserError(place, f"this is nested deeper than the limit of {limits.SPEC_DEPTH} levels")


def _odd_space(place: Place) -> UserError:
    problem = "this has a no-break or invisible space, as text pasted from a page may"
    return UserError(place, problem, "Type ordinary spaces.")
