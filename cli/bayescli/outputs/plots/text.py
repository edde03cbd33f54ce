"""Measuring text, and fitting it into a width."""

import warnings
from bisect import bisect_right
from functools import cache

from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties

from bayescli.outputs.plots.style import DPI

_RULER = RendererAgg(1, 1, DPI)
_LONGEST_LINE = 250  # characters: more than any picture has room for


@cache
def width_of(text: str, size: float, bold: bool = False) -> float:
    """Of the widest line, in inches."""
    font = FontProperties(size=size, weight="bold" if bold else "normal")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        widths = [_RULER.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n")]
    return max(widths) / DPI


def line_height(size: float) -> float:
    return size * 1.3 / 72


def height_of(text: str, size: float) -> float:
    return len(text.splitlines()) * line_height(size)


def wrapped(text: str, width: float, size: float, lines: int = 1, bold: bool = False) -> str:
    """In at most `lines`. What is still too long loses its middle, as names often differ at the end."""
    rest = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    done: list[str] = []
    while len(rest) > _LONGEST_LINE or width_of(rest, size, bold) > width:
        if len(done) + 1 >= lines:
            head = rest[: _fitting(rest, width * 0.5, size, bold)].rstrip() + "…"
            tail = _fitting(rest[::-1], width * 0.97 - width_of(head, size, bold), size, bold)
            rest = head + rest[len(rest) - tail :].lstrip()
            break
        end = _break_before(rest, max(1, _fitting(rest, width, size, bold)))
        done.append(rest[:end].rstrip())
        rest = rest[end:].lstrip()
    return "\n".join([*done, rest])


def _fitting(text: str, width: float, size: float, bold: bool) -> int:
    """How many characters fit."""
    lengths = range(1, min(len(text), _LONGEST_LINE) + 1)
    return bisect_right(lengths, width, key=lambda length: width_of(text[:length], size, bold))


def _break_before(text: str, end: int) -> int:
    after_sign = max(text.rfind(sign, 0, end) for sign in "_:/|,-~") + 1
    for place in (text.rfind(" ", 0, end + 1), after_sign, text.rfind("[", 0, end + 1)):
        if place > end // 3:
            return place
    return end
