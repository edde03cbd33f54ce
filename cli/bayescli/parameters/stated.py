"""The spec's priors, matched to parameters by their keys."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

from bayescli.errors import UserError, nearest
from bayescli.parameters.distributions import DISTRIBUTIONS, SHRINKAGE
from bayescli.parameters.prior import Prior, read_prior
from bayescli.spec.records import PriorSpec

# A key, and what it is a name of.
PriorKey = tuple[str, Literal["a coefficient or term", "a class of parameters", "a parameter", "a predictor"]]

ONE_NUMBER = (*DISTRIBUTIONS, "flat", "constant")
COEFFICIENT = (*ONE_NUMBER, *SHRINKAGE)


class StatedPriors:
    """Asked once for each parameter; afterwards it knows which keys matched nothing."""

    def __init__(self, specs: Sequence[PriorSpec]) -> None:
        self._specs: dict[str, PriorSpec] = {}
        for spec in specs:
            if self._specs.setdefault(_normalised(spec.key.text), spec) is not spec:
                raise UserError(spec.key.place, f'"{spec.key.text}" has two priors', "Keep one of them.")
        self._priors = {key: read_prior(spec) for key, spec in self._specs.items()}
        self._meanings: dict[str, str] = {}
        self._offered: dict[str, None] = {}

    def find(self, parameter: str, keys: Sequence[PriorKey], allowed: Sequence[str]) -> Prior | None:
        """The prior under the earliest of `keys` that the spec has."""
        self._offered |= dict.fromkeys(text for text, _ in keys)
        stated = [(key, meaning) for text, meaning in keys if (key := _normalised(text)) in self._specs]
        for key, meaning in stated:
            if self._meanings.setdefault(key, meaning) != meaning:
                problem = f'"{key}" is ambiguous: it is both {self._meanings[key]} and {meaning}'
                raise UserError(self._specs[key].key.place, problem, "Rename the column, or wrap it in I().")
        if not stated:
            return None
        prior = self._priors[stated[0][0]]
        if prior.name not in allowed:
            remedy = f"Use {allowed[0]}(...){' or another distribution of one number' * (len(allowed) > 1)}."
            raise UserError(prior.place, f"{prior.name} is not a prior for {parameter}", remedy)
        return prior

    def refuse_unmatched(self) -> None:
        for key, spec in self._specs.items():
            if key not in self._meanings:
                qualified = [text for text in self._offered if text.endswith(f"~{key}")]
                meant = qualified[0] if qualified else {"b": "slopes"}.get(key, spec.key.text)
                problem = f'"{spec.key.text}" matches no parameter of this model'
                raise UserError(spec.key.place, problem, nearest(meant, self._offered))


def _normalised(key: str) -> str:
    """Spaces matter only within a label."""
    return re.sub(r"(\[[^\]]*\])|[\s`]", lambda match: match[1] or "", unicodedata.normalize("NFC", key))
