"""Strict JSON."""

import re
from typing import Any

import orjson

# How many levels of each part of results.json are spread over lines, where that is not one.
_LEVELS = {"questions": 2, "formula": 0, "rows": 0, "interval": 0, "loo": 0, "r_squared": 0}
# In UTF-8, the control characters that JSON lets stand, although a terminal may obey them.
_CONTROL = re.compile(rb"\x7f|\xc2[\x80-\x9f]")


def json_bytes(document: Any) -> bytes:
    """NaN and the infinities become null."""
    options = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
    return _escaped(orjson.dumps(document, option=options))


def results_bytes(document: dict[str, Any]) -> bytes:
    """A line for each parameter, prior or value of an answer, so that a diff is as short as the change."""
    lines = [
        b"  %b: %b" % (orjson.dumps(key), _laid_out(value, _LEVELS.get(key, 1), b"  "))
        for key, value in document.items()
    ]
    return _escaped(b"{\n%b\n}\n" % b",\n".join(lines))


def _laid_out(value: Any, levels: int, indent: bytes) -> bytes:
    if not (levels and isinstance(value, dict | list) and value):
        return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
    inner = indent + b"  "
    if isinstance(value, list):
        lines = [inner + _laid_out(each, levels - 1, inner) for each in value]
        return b"[\n%b\n%b]" % (b",\n".join(lines), indent)
    lines = [
        b"%b%b: %b" % (inner, orjson.dumps(k), _laid_out(v, levels - 1, inner)) for k, v in value.items()
    ]
    return b"{\n%b\n%b}" % (b",\n".join(lines), indent)


def _escaped(text: bytes) -> bytes:
    if b"\xc2" not in text and b"\x7f" not in text:
        return text
    return _CONTROL.sub(lambda control: b"\\u%04x" % control[0][-1], text)
