"""The true values of a predictor that was measured with error, or is missing, in some rows."""

import math
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from bayescli import mathml
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.nodes import Call, Node
from bayescli.language.values import Floats, Indices
from bayescli.parameters.blocks import Blocks, ParameterBlock
from bayescli.parameters.prior import WIDTH, Prior
from bayescli.parameters.stated import ONE_NUMBER, PriorKey, StatedPriors
from bayescli.terms.encoding import finite_numbers


@immutable(eq=False)
class LatentValues:
    """A parameter for each of the fitted `rows`, in the block `key`. The design holds `stand_ins` there."""

    kind: ClassVar[str] = "missing value"
    function: ClassVar[str] = "mi"

    key: str
    call: Call
    x: Node
    rows: Indices
    source_rows: Indices
    stand_ins: Floats
    spread: float

    @property
    def name(self) -> str:
        return f"{self.function}({self.x.text})"

    def blocks(self, stated: StatedPriors) -> Iterator[ParameterBlock]:
        if not len(self.rows):
            return
        # A row of the file may have become several, which are then numbered as the fit has them.
        labels = self.source_rows if len(set(self.source_rows.tolist())) == len(self.rows) else self.rows + 1
        names = tuple(f"{self.name}[{label}]" for label in labels.tolist())
        advice = "The data say little about {name}: give the slopes and sigma tighter priors."
        yield ParameterBlock(
            self.key, self.kind, names, self.stand_ins, advice=advice, columns=(self.name,), rank=2
        )

    def deviations(self, blocks: Blocks, places: Indices) -> Floats:
        """From the stand-ins, shaped (places, draws)."""
        return blocks[self.key][places] - self.stand_ins[places, None]

    def equations(self) -> list[mathml.Line]:
        return []


@immutable(eq=False)
class Measured(LatentValues):
    """The stand-ins are measurements with the standard `errors`. `exact` are those that have no error."""

    kind, function = "true value", "me"

    se: Node
    errors: Floats
    exact: Floats

    @property
    def mean_key(self) -> str:
        return f"mean_{self.key}"

    @property
    def sd_key(self) -> str:
        return f"sd_{self.key}"

    def blocks(self, stated: StatedPriors) -> Iterator[ParameterBlock]:
        centre, size = float(np.append(self.stand_ins, self.exact).mean()), self.spread
        for key, kind, default, lower, usual in (
            (self.mean_key, "meanme", Prior("normal", (centre, WIDTH * size)), -math.inf, centre),
            (self.sd_key, "sdme", Prior("exponential", (1 / size,)), 0, size),
        ):
            name = f"{kind}({self.x.text})"
            keys: list[PriorKey] = [(name, "a parameter"), (kind, "a class of parameters")]
            prior = (stated.find(name, keys, ONE_NUMBER) or default).within(lower, math.inf, name)
            if prior.start() <= lower:
                raise UserError(prior.place, f"{name} must be above 0", "Give it another prior.")
            start = np.array([prior.start(usual)])
            yield ParameterBlock(key, kind, (name,), start, (prior,), least=lower, rank=1)
        yield from super().blocks(stated)

    def given(self, measured: Floats, errors: Floats, blocks: Blocks) -> tuple[Floats, Floats]:
        """The mean and sd of the true values behind any measurements, shaped (draws, rows)."""
        mean, variance = blocks[self.mean_key].T, blocks[self.sd_key].T ** 2
        reliability = variance / (variance + errors**2)
        return mean + reliability * (measured - mean), errors * np.sqrt(reliability)

    def equations(self) -> list[mathml.Line]:
        x, se, true = (mathml.of_row(mathml.words(t)) for t in (self.x.text, self.se.text, self.call.text))
        population = [mathml.words(f"{kind}({self.x.text})") for kind in ("meanme", "sdme")]
        follows = mathml.operator("∼")
        return [
            [x + follows, *mathml.call("Normal", [true, se])],
            [true + follows, *mathml.call("Normal", population)],
        ]


def standard_errors(node: Node, scope: ColumnScope) -> Floats:
    errors = finite_numbers(node, scope)
    if (errors < 0).any():
        problem = f"{node.text} is below 0 in some rows of {scope.table.name}, so is no standard error"
        raise UserError(node.place, problem, "Use 0 for a value with no error.").in_rows(errors < 0)
    return errors
