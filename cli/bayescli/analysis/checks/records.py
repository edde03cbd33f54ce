"""What the checks of a model found."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

CheckName = Literal["shape", "spread", "distribution", "autocorrelation", "extrapolation"]


@dataclass(frozen=True)
class Check:
    """`about` is a column, an outcome or a question. `outcome` is named only if the model has several.

    A failed check has a `finding`, which is one sentence. Its `line` is YAML to try in the spec, in place of
    the key that it starts with. It has none if no one line would help, and then the finding says what might.
    """

    name: CheckName
    about: str
    figures: Mapping[str, float]
    finding: str | None = None
    line: str | None = None
    outcome: str = ""

    @property
    def passed(self) -> bool:
        return self.finding is None
