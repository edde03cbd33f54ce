"""The JSON Schema of a spec, for editors."""

from typing import Any

from bayescli.spec.spec_shape import SPEC


def json_schema() -> dict[str, Any]:
    required = [name for name, key in SPEC.keys.items() if key.required]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "bayescli spec",
        **SPEC.schema(),
        "anyOf": [{"required": required}, {"required": ["extends"]}],
    }
