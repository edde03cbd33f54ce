"""Strict JSON."""

from typing import Any

import orjson


def json_bytes(document: Any) -> bytes:
    """NaN and the infinities become null."""
    options = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
    return orjson.dumps(document, option=options)
