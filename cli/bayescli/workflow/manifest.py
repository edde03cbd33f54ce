"""The list of the files that bayescli wrote into an output folder."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Manifest:
    """Our files with their hashes, their owners' paths relative to the folder, and the writer's facts."""

    files: dict[str, str] = field(default_factory=dict)
    owners: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_manifest(folder: Path) -> Manifest:
    """A damaged one claims nothing, and none can claim a file outside its output folder."""
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        files = dict(fields["files"])
        inside = {n: h for n, h in files.items() if not Path(n).anchor and ".." not in Path(n).parts}
        return Manifest(inside, [str(owner) for owner in fields["owners"]], dict(fields["facts"]))
    except (OSError, ValueError, KeyError, TypeError):
        return Manifest()
