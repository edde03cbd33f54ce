"""What the ordinal families share: thresholds, for all rows or for each item; cs(); and a discrimination."""

import math
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from bayescli import limits, mathml
from bayescli.errors import NOWHERE, UserError, counted, listing
from bayescli.families.base import Parameter, Sample, StanRows, Values
from bayescli.families.categories import Categories
from bayescli.families.formulas import MeanFormula, Setting
from bayescli.families.links import CLOGLOG, FOR_CATEGORIES, IDENTITY, LOG, LOGIT, Link
from bayescli.families.ratios import Ratio, odds_ratio
from bayescli.families.stan_distribution import StanInputs, stan_vector
from bayescli.families.thresholds import Thresholds
from bayescli.language.arguments import bind
from bayescli.language.formula import Expansion, Product, expand
from bayescli.language.nodes import Call, Node
from bayescli.language.stan import Code, code
from bayescli.language.values import Floats
from bayescli.parameters.blocks import Blocks, ParameterBlock
from bayescli.parameters.distributions import DISTRIBUTIONS
from bayescli.parameters.prior import WIDTH, Prior
from bayescli.parameters.stated import PriorKey, StatedPriors
from bayescli.stan.context import ProgramContext
from bayescli.stan.declarations import part_of
from bayescli.stan.fragment import Fragment, render

# Data often cannot tell a large discrimination from an infinite one, so its prior must.
_DISC = Parameter("disc", LOG, 0, math.inf, ("constant", (1.0,)), 1.0, spread=0.3)


class Ordinal(Categories):
    """The link turns a distance into a probability. At step k that is disc * (threshold[k] - mu - cs[k]).

    disc and cs[k] are parameters only if the formulas have them.
    """

    links: tuple[Link, ...] = FOR_CATEGORIES
    wrappers = ("weights", "thres")
    ordered, intercept_block, ordered_thresholds = True, "threshold", False
    event: str  # whose probability it models at threshold k
    upward = "{y} going beyond a category that it has reached"  # whose log odds the predictor adds to
    falls = True  # whether a higher predictor lowers that probability
    has_cs, has_stated_counts, items_place = False, False, NOWHERE

    def __init__(self, link: Link, categories: tuple[str, ...] = ("", ""), outcome_name: str = "") -> None:
        super().__init__(link, categories, outcome_name)
        self.thresholds = Thresholds((0,), (self.count - 1,))

    def in_setting(self, setting: Setting) -> "Ordinal":
        learned = copy(self)
        if "disc" in setting.sides.others:
            learned.discrimination = "disc"
        for call in _cs_calls(setting.sides.main):
            learned.has_cs = True
            if self.ordered_thresholds:
                problem = (
                    f"under the {self.name} family, {call.text} can give a category a negative probability"
                )
                raise UserError(
                    call.place, problem, "Use family sratio, cratio or acat, or write disc ~ ...."
                )
        if node := setting.arguments.get("item"):
            learned._learn_items(node, setting)
        return learned

    def _learn_items(self, node: Node, setting: Setting) -> None:
        labelled = setting.scope.column(node).as_labels().without_empty_levels()
        self.items, self.items_place = labelled.levels, node.place
        highest = np.full(len(self.items), self.count - 1.0)
        if stated := setting.arguments.get("thresholds"):
            counts, item = setting.scope.numbers(stated)[~labelled.missing], labelled.codes[~labelled.missing]
            highest[item], self.has_stated_counts = counts, True
            if (highest[item] != counts).any() or not np.isin(counts, range(1, self.count)).all():
                remedy = f"Give each item one whole number, from 1 to {self.count - 1}."
                raise UserError(stated.place, f"{stated.text} is not a number of thresholds", remedy)
        self.thresholds = Thresholds((0,) * len(self.items), tuple(highest.astype(int).tolist()))

    def with_sample(self, sample: Sample) -> "Ordinal":
        """Unless stated, an item's categories run from the lowest that it shows to the highest."""
        if not self.items:
            return self
        learned, shown = copy(self), [np.flatnonzero(row) for row in self._counts(sample, None)]
        if not self.has_stated_counts:
            if lone := [item for item, own in zip(self.items, shown, strict=True) if len(own) < 2]:
                problem = f"every answer to {listing(lone)} is the same, which leaves no threshold"
                remedy = f"Filter out those rows, or state the number: thres({self.count - 1}, gr = ...)."
                raise UserError(self.items_place, problem, remedy)
            learned.thresholds = Thresholds(*(tuple(int(own[end]) for own in shown) for end in (0, -1)))
        if (size := len(learned.thresholds.steps)) > limits.MODEL_COLUMNS:
            problem = f"these items have {size:,} thresholds; the limit is {limits.MODEL_COLUMNS:,}"
            raise UserError(self.items_place, problem, "Let them share thresholds, and add (1 | item).")
        return learned

    def excludes(self, y: Floats, known: Mapping[str, Floats]) -> np.ndarray:
        lowest, highest = self.thresholds.ends(known)
        return (y < lowest) | (y > highest)

    def notes(self) -> list[str]:
        spans = zip(self.items, self.thresholds.lowest, self.thresholds.highest, strict=False)
        fewer = [
            f"{item} ({self.categories[low]} to {self.categories[high]})"
            for item, low, high in spans
            if high - low < self.count - 1
        ]
        if not fewer or self.has_stated_counts:
            return []
        return [
            f"{counted(len(fewer), 'item')} can take only the range of categories seen: "
            f"{listing(fewer, quote='')}. To allow all, write thres({self.count - 1}, gr = ...)."
        ]

    @property
    def cs_names(self) -> dict[int, str]:
        """The parameter that holds the effects at each step."""
        steps = sorted({step for _, step in self.thresholds.steps}) if self.has_cs else []
        return {step: f"cs{step + 1}" for step in steps}

    def parameters(self, sample: Sample) -> tuple[Parameter, ...]:
        unbounded = (IDENTITY, -math.inf, math.inf, ("constant", (0.0,)), 0.0)
        effects = (Parameter(name, *unbounded) for name in self.cs_names.values())
        return *effects, *[_DISC] * bool(self.discrimination)

    def predictors(self, main: Expansion, others: Mapping[str, Expansion]) -> dict[str, MeanFormula]:
        calls = _cs_calls(main)
        shared = tuple(product for product in main.products if len(product) > 1 or product[0] not in calls)
        dealt = {"mu": MeanFormula(replace(main, products=shared), "threshold")}
        specific = Expansion(True, True, _inside(calls), (), ())
        for step, name in self.cs_names.items():
            places = tuple(place for place, (_, own) in enumerate(self.thresholds.steps) if own == step)
            dealt[name] = MeanFormula(
                specific, "threshold", "cs", (f"cs({{}})[{step + 1}]", "cs({})"), places
            )
        return dealt

    def scale(self, sample: Sample) -> tuple[float, float]:
        return 0.0, 1.0

    def blocks(self, sample: Sample, stated: StatedPriors) -> list[ParameterBlock]:
        names, priors, own, level = [], [], self.namespace, float(sample.offset.mean())
        for item, step in self.thresholds.steps:
            labels = self.items[item : item + 1]
            names.append(name := f"threshold[{','.join([*labels, str(step + 1)])}]")
            keys: list[PriorKey] = [(key, "a parameter") for key in own.prior_keys(name)]
            for wider in (*(f"threshold[{label}]" for label in labels), "threshold"):
                keys += [(key, "a class of parameters") for key in own.prior_keys(wider)]
            if (prior := stated.find(name, keys, [*DISTRIBUTIONS, "flat"])) and prior.bounded:
                raise UserError(
                    prior.place, "a threshold cannot be bounded", "Use a prior such as normal(0, 3)."
                )
            priors.append(prior or Prior("student_t", (3.0, level, WIDTH)))
        counts = self._counts(sample, sample.weights)
        padded = counts + 0.5 * (counts.sum() / len(sample.y) if counts.any() else 1)
        spans = zip(padded, self.thresholds.lowest, self.thresholds.highest, strict=True)
        shares = (row[low : high + 1] for row, low, high in spans)
        start = np.concatenate([self.thresholds_for(each / each.sum()) for each in shares]) + level
        shown = tuple(map(own.qualified, names))
        rising = tuple(map(tuple, self.thresholds.parts)) * self.ordered_thresholds
        key = own.key("threshold")
        return [ParameterBlock(key, "threshold", shown, start, tuple(priors), rank=-1, rising=rising)]

    def _counts(self, sample: Sample, weights: Floats | None) -> np.ndarray:
        """Shaped (items, categories)."""
        cells = (sample.known.get("item", 0) * self.count + sample.y).astype(np.intp)
        return np.bincount(cells, weights, len(self.thresholds.parts) * self.count).reshape(-1, self.count)

    def constants(self, blocks: Blocks) -> dict[str, Floats]:
        return {"threshold": blocks[self.namespace.key("threshold")][:, :, None]}

    def stan_parameters(self, program: ProgramContext) -> Iterator[Fragment]:
        yield from super().stan_parameters(program)
        key, size = self.namespace.key("threshold"), len(self.thresholds.steps)
        program.add_priors(self.namespace.qualified("threshold"), program.layout[key], range(size))
        apart = self.thresholds.parts if self.ordered_thresholds and len(self.items) > 1 else []
        parts = {f"{key}_part_{number}": part for number, part in enumerate(apart, 1)}
        starts = {name: part_of(key, part) for name, part in parts.items()} or {key: part_of(key)}
        yield render(
            "thresholds", {}, starts, name=key, size=size, ordered=self.ordered_thresholds, parts=parts
        )

    def ratio(self, parameter: str) -> Ratio | None:
        """A discrimination multiplies every coefficient, so that no one ratio holds for all rows."""
        if self.discrimination:
            return None
        if self.link is CLOGLOG and self.falls:
            return Ratio("Hazard ratio", "the hazard that {y} stops at a category that it has reached", -1)
        return odds_ratio(self.upward) if self.link is LOGIT else None

    def distance(self, values: Values, step: Floats | int) -> Floats:
        """With cs(), all rows must be at one step. It is infinite where a row's item lacks the step."""
        gap = self.thresholds.at(values, step) - values["mu"]
        if isinstance(step, int) and step in self.cs_names:
            gap = gap - values[self.cs_names[step]]
        return gap * values["disc"] if self.discrimination else gap

    def stan_distance(self, threshold: Code, rows: StanRows, step: int | None = None) -> Code:
        gap = threshold - rows["mu"]
        if step is not None and step in self.cs_names:
            gap = gap - rows[self.cs_names[step]]
        return rows["disc"] * gap if self.discrimination else gap

    def stan_outcome(self, y: Floats, known: Mapping[str, Floats]) -> Floats:
        return y + 1 - self.thresholds.ends(known)[0]

    def stan_cuts(self, inputs: StanInputs) -> Code:
        """A row's thresholds, less its cs() effects."""
        cuts, lowest, highest = inputs["threshold"], *self.thresholds.ends(inputs.known)
        steps = range(self.count - 1)
        effects = stan_vector([inputs[self.cs_names[k]] if k in self.cs_names else code(0) for k in steps])

        def span(name: str, first: np.ndarray, last: np.ndarray) -> str:
            ends = (("first", first), ("last", last))
            return ":".join(
                str(inputs.column(f"{end}_{name}", x, f"the {end} {name} of the row's item", whole=True))
                for end, x in ends
            )

        if len(self.items) > 1:
            places = (self.thresholds.places(inputs.known, step) for step in (lowest, highest - 1))
            cuts = Code(f"{cuts}[{span('threshold', *places)}]")
            effects = Code(f"({effects})[{span('step', lowest + 1, highest)}]") if self.has_cs else effects
        elif len(self.thresholds.steps) < len(steps):
            effects = Code(f"({effects})[{lowest + 1}:{highest}]")
        return cuts - effects if self.has_cs else cuts

    def stan_distances(self, inputs: StanInputs) -> Code:
        """Of one row, at each of its steps."""
        gaps = self.stan_cuts(inputs) - inputs["mu"]
        return inputs["disc"] * gaps if self.discrimination else gaps

    def mathml_inputs(self, parameters: Mapping[str, Markup]) -> Mapping[str, Markup]:
        return {**parameters, "threshold": mathml.symbol("threshold")}

    def equations(self) -> list[mathml.Line]:
        k, minus = mathml.symbol("k"), mathml.operator("−")
        item = mathml.of_row(mathml.words("item")) + mathml.operator(",") if self.items else Markup()
        threshold, row = (
            mathml.below(mathml.symbol("threshold"), item + k),
            [mathml.of_row(mathml.symbol("mu"))],
        )
        row += [mathml.of_row(mathml.symbol("cs") + k)] * self.has_cs
        gap = minus.join([threshold, *row] if self.falls else [mathml.operator("+").join(row), threshold])
        if self.discrimination:
            gap = mathml.of_row(mathml.symbol("disc")) + mathml.applied("", gap)
        event = mathml.of_row(mathml.words(self.outcome_name)) + mathml.SPACE + mathml.words(self.event)
        return [[mathml.applied(self.link.name, mathml.applied("Pr", event)) + mathml.operator("="), gap]]

    def thresholds_for(self, shares: Floats) -> Floats:
        """The thresholds that give the categories these shares when mu is 0."""
        raise NotImplementedError


def _cs_calls(main: Expansion | None) -> list[Call]:
    alone = (product[0] for product in (main.products if main else ()) if len(product) == 1)
    return [node for node in alone if isinstance(node, Call) and node.function == "cs"]


def _inside(calls: list[Call]) -> tuple[Product, ...]:
    """The terms of all the calls, each once, with the simpler ones first."""
    products: dict[frozenset[str], Product] = {}
    for call in calls:
        inner = expand(bind(call, "x")["x"])
        if inner.bars or inner.offsets or not (inner.intercept and inner.products):
            remedy = "It takes numbers, labels and their products, as in cs(x * arm)."
            raise UserError(call.place, f"{call.text} cannot differ between thresholds", remedy)
        products |= {frozenset(node.text for node in product): product for product in inner.products}
    return tuple(sorted(products.values(), key=len))
