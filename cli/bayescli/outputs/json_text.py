"""Strict JSON."""

from typing import Any

import orjson

# How many levels of each part of results.json are spread over lines, where that is not one.
_LEVELS = {"questions": 2, "formula": 0, "rows": 0, "interval": 0, "loo": 0, "r_squared": 0}


def json_bytes(document: Any) -> bytes:
    """NaN and the infinities become null."""
    options = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
    return orjson.dumps(document, option=options)


def results_bytes(document: dict[str, Any]) -> bytes:
    """A line for each parameter, prior or value of an answer, so that a diff is as short as the change."""
    lines = [
        b"  %b: %b" % (orjson.dumps(key), _laid_out(value, _LEVELS.get(key, 1), b"  "))
        for key, value in document.items()
    ]
    return b"{\n%b\n}\n" % b",\n".join(lines)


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
