"""Cases in no group in particular, with one trial each."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescli.model.effects import PartDesign
from bayescli.model.outcome import Observed
from bayescli.model.prediction.scenario import Inputs, Scenario


class TypicalScenario(Scenario):
    """Every group's effects are zero, even where a column that names groups is given for another use."""

    @cached_property
    def conditions(self) -> Observed:
        given = self.model.outcome.conditions(self.scope)
        if "trials" not in self.model.outcome.family.wrappers:
            return given
        absent = {name: error for name, error in given.absent.items() if name != "trials"}
        return replace(given, known={**given.known, "trials": np.ones(len(self))}, absent=absent)

    def _read(self, key: str) -> Inputs:
        predictor = self.model.structure.by_key[key]
        smooths = tuple(part for part in predictor.parts if not part.effects.grouping)
        design = replace(predictor, parts=smooths).design(self.scope)
        given = dict(zip(smooths, design.parts, strict=True))
        first_group, nothing = np.zeros(len(self), dtype=np.intp), np.zeros((len(self), 1))
        parts = tuple(
            given.get(part)
            or PartDesign(first_group, nothing.repeat(part.columns.stop - part.columns.start, 1))
            for part in predictor.parts
        )
        return Inputs(replace(design, parts=parts), (), ())
