"""What a call of `gp()` says, and what it learns from the rows: where its inputs lie."""

import math
from collections.abc import Mapping

import numpy as np

from bayescli import limits
from bayescli.errors import UserError, nearest
from bayescli.immutable import immutable
from bayescli.language.arguments import bind
from bayescli.language.columns import ColumnScope
from bayescli.language.evaluator import constant, constants
from bayescli.language.nodes import Call, Constant, Node
from bayescli.language.values import Floats
from bayescli.parameters.prior import Prior
from bayescli.terms.by import By, curves_by
from bayescli.terms.encoding import finite_numbers, varying_numbers
from bayescli.terms.processes.kernels import SMOOTHNESS, Kernel
from bayescli.terms.processes.waves import Waves

# By the number of inputs: how far past each end of the data it reaches, as a share of their range.
_BEYOND = {1: 0.25, 2: 0.1, 3: 0.1}
# The default prior takes the spacing to be at least the range over this. Finer, a process is mere noise.
_MOST_SPACINGS = {1: 50, 2: 15, 3: 6}
_LEAST_SPACINGS = 4
_SHORT_DEVIATE, _LONG_DEVIATE = 2.33, 2.05  # 1% of the prior is below the spacing, and 2% above the range
_FIRST_HIGHEST, _FIRST_LONGEST = {1: 30.0, 2: 10.0, 3: 4.0}, {1: 10.0, 2: 2.0, 3: 1.0}
_OF_BRMS = ("k", "c", "gr", "cmc")


@immutable(eq=False)
class Process:
    """`beyond` is how far past the data it can be evaluated, as a share of each input's range.

    `spacings` is about how many steps between neighbouring points span that range.
    """

    call: Call
    name: str
    inputs: tuple[Node, ...]
    by: By | None
    kernel: Kernel
    isotropic: bool
    middles: Floats
    ranges: Floats
    beyond: Floats
    spacings: float
    typical_multiplier: float

    def points(self, scope: ColumnScope) -> Floats:
        """Shaped (rows, inputs), with each input measured in its range from its middle."""
        points = np.column_stack([finite_numbers(node, scope) for node in self.inputs])
        points = (points - self.middles) / self.ranges
        past = np.abs(points) - 0.5
        if (far := past > self.beyond + 1e-9).any():
            column = int(far.any(axis=0).argmax())
            rows = scope.table.name_rows(far[:, column])
            reach, most = (self.ranges[column] * x for x in (self.beyond[column], past[:, column].max()))
            step = 10 ** (math.floor(math.log10(most)) - 1)
            raise UserError(
                self.call.place,
                f"{self.inputs[column].text} lies up to {most:.4g} past the fitted values in {rows} of "
                f"{scope.table.name}, and {self.call.text} reaches only {reach:.4g} past them",
                f"Fit it with beyond = {math.ceil(most / step) * step:.12g} among the arguments of gp().",
            ).in_rows(far.any(axis=1))
        return points

    def multiplier(self, scope: ColumnScope) -> Floats:
        return self.by.multiplier(scope) if self.by else np.ones(len(scope.table))

    def first_waves(self) -> Waves:
        """A few, which serve until the fit sizes them."""
        ones = np.ones(len(self.inputs))
        return Waves(1 + 2 * self.beyond, _FIRST_HIGHEST[len(ones)] * ones, _FIRST_LONGEST[len(ones)] * ones)

    def default_lengths(self) -> dict[str, tuple[Prior, float]]:
        """A prior and a start for each length scale, by the end of its name."""
        if self.isotropic:
            shortest = math.exp(np.log(self.ranges).mean()) / self.spacings
            return {"": _between(shortest, float(np.linalg.norm(self.ranges)))}
        pairs = zip(self.inputs, self.ranges.tolist(), strict=True)
        return {f"[{node.text}]": _between(span / self.spacings, span) for node, span in pairs}


def _between(shortest: float, longest: float) -> tuple[Prior, float]:
    """An inverse gamma with those quantiles, by Wilson and Hilferty's cube root; and a value between them."""
    ratio = (longest / shortest) ** (1 / 3)
    slope = (_SHORT_DEVIATE + ratio * _LONG_DEVIATE) / (ratio - 1)
    root = (math.sqrt(slope**2 + 4) - slope) / 2
    shape = 1 / (9 * root**2)
    scale = shortest * shape * (1 - root**2 + _SHORT_DEVIATE * root) ** 3
    return Prior("inv_gamma", (shape, scale)), math.sqrt(shortest * longest)


def learn_processes(call: Call, scope: ColumnScope) -> list[Process]:
    """One, or one for each label of `by`."""
    inputs, options = call.positional, _options(call)
    columns = np.column_stack([varying_numbers(node, scope, 2) for node in inputs])
    middles, ranges = (columns.max(axis=0) + columns.min(axis=0)) / 2, np.ptp(columns, axis=0)
    spacings = len(np.unique(columns, axis=0)) ** (1 / len(inputs))
    spacings = min(max(spacings, _LEAST_SPACINGS), _MOST_SPACINGS[len(inputs)])
    kernel, beyond = Kernel(_kernel_name(options), len(inputs)), _beyond(options, ranges)
    isotropic = "iso" not in options or bool(constant(options["iso"])) or len(inputs) == 1
    processes = []
    for name, by in curves_by(call, options.get("by"), scope).items():
        multiplier = by.multiplier(scope) if by else np.ones(1)
        if not multiplier.any():
            remedy = "Take the term out, or leave out the label that has no rows."
            raise UserError(call.place, f"{name} is multiplied by 0 in every row", remedy)
        typical = float(np.sqrt(np.mean(multiplier[multiplier != 0] ** 2)))
        processes.append(
            Process(call, name, inputs, by, kernel, isotropic, middles, ranges, beyond, spacings, typical)
        )
    return processes


def _options(call: Call) -> dict[str, Node]:
    if not 1 <= len(call.positional) <= limits.GP_INPUTS:
        problem = f"gp() takes 1 to {limits.GP_INPUTS} inputs"
        raise UserError(call.place, problem, 'Name the other arguments: gp(x, z, by = g, cov = "matern32").')
    if len({node.text for node in call.positional}) < len(call.positional):
        raise UserError(call.place, f"{call.text} has an input twice", "Give each one once.")
    for name in (name for name, _ in call.named if name in _OF_BRMS):
        remedy = "Take it out: the basis sizes itself, and length scales are in the inputs' own units."
        raise UserError(call.place, f'gp() has no argument "{name}"', remedy)
    options = bind(Call(call.place, call.function, (), call.named), "", "by cov iso beyond scale")
    if "scale" in options and constant(options["scale"]):
        remedy = "Take scale out: length scales are in the inputs' own units. To rescale, write gp(scale(x))."
        raise UserError(options["scale"].place, "gp() never rescales its inputs", remedy)
    return options


def _kernel_name(options: Mapping[str, Node]) -> str:
    if (node := options.get("cov")) is None:
        return "exp_quad"
    if not (isinstance(node, Constant) and isinstance(node.value, str)):
        raise UserError(node.place, "cov is the name of a kernel, in quotes", 'Write cov = "matern32".')
    if node.value not in SMOOTHNESS:
        raise UserError(node.place, f'no kernel "{node.value}"', nearest(node.value, SMOOTHNESS))
    return node.value


def _beyond(options: Mapping[str, Node], ranges: Floats) -> Floats:
    if (node := options.get("beyond")) is None:
        return np.full(len(ranges), _BEYOND[len(ranges)])
    distances = constants(node)
    if len(distances) not in (1, len(ranges)) or not (distances >= 0).all():
        remedy = "Give one number of 0 or more, in the inputs' own units, or one for each input."
        raise UserError(node.place, f"{node.text} will not do for beyond", remedy)
    if (distances > limits.GP_RANGES_BEYOND * ranges).any():
        problem = f"beyond is over {limits.GP_RANGES_BEYOND} times the range of the data"
        raise UserError(node.place, problem, "Give a shorter distance.")
    return distances / ranges
