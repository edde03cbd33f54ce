"""Messages are worded for the commands. In Python an option is an argument, and a fit is an object."""

import re
from dataclasses import replace

from bayescli.dataset.outline import BESIDE_THE_DATA
from bayescli.errors import UserError

_WORDS = re.compile(r"--(missing|holds|cv) (keep|raw|final|loo|kfold|(?:group|time):[\w.]*\w|'[^\n']+')")
_NUMBERS = re.compile(r"--(horizon|origins) (\d+|N)\b")
_NAMES = re.compile(r"--(cv|horizon|origins|test)\b")
_NOT_LOADED = "Use the fit that bayescli.fit returned, and not a loaded one."


def in_python(text: str) -> str:
    text = _WORDS.sub(lambda found: '{}="{}"'.format(found[1], found[2].strip("'")), text)
    text = _NAMES.sub(r"\1", _NUMBERS.sub(r"\1=\2", text)).replace("--no-filter", "no_filter=True")
    return text.replace(BESIDE_THE_DATA[1:], _NOT_LOADED[1:])  # it may begin a sentence or not


def reworded(error: UserError) -> UserError:
    """The problem is left alone, as it can quote what the user wrote."""
    place = replace(error.place, key=in_python(error.place.key))
    return UserError(place, error.problem, in_python(error.remedy))
