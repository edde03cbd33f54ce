"""Compiles the source for an editable install, as installers do for any other.

Where PYTHONDONTWRITEBYTECODE is set, as in many containers, compiling would otherwise be a third of each run.
"""

import compileall
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileEditable(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            compileall.compile_dir(Path(self.root, "cli", "bayescli"), quiet=1)
