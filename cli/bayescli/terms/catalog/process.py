"""`gp(x)`: a Gaussian process over one to three inputs, with its length scales in their own units."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from bayescli import limits, mathml
from bayescli.component import Move
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.columns import ColumnScope
from bayescli.language.stan import Code
from bayescli.language.values import Floats
from bayescli.parameters.blocks import Blocks, GaussianBlock, Layout, ParameterBlock
from bayescli.parameters.prior import WIDTH, Prior
from bayescli.parameters.stated import ONE_NUMBER, PriorKey
from bayescli.slicing import evenly_spaced
from bayescli.stan import declarations
from bayescli.stan.builder import RowData
from bayescli.stan.context import ProgramContext
from bayescli.stan.fragment import Fragment, render
from bayescli.terms.base import Learning, PriorContext, TermDesign
from bayescli.terms.gaussian import GaussianTerm
from bayescli.terms.processes.process import Process, learn_processes
from bayescli.terms.processes.sizing import Pilot, Sightings, frequencies_needed
from bayescli.terms.processes.waves import LEAST_SCALE, Waves
from bayescli.terms.resolution import Resolution, RowInformation, Shortfall

# The waves are sized for nearly all draws, and then found wanting only if they fail a good many.
_MOST_TOO_FINE, _MOST_TOO_LONG = 0.05, 0.01
_HIGHER, _LONGER = 1.1, 1.5
_CHECKED_DRAWS = 1000
_SDS_TRIED, _NOISES_TRIED = np.exp(np.arange(-7, 7, 0.3)), np.exp(np.arange(-16, 2, 0.3))
_OTHER_LENGTHS = (0.25, 4.0)


@immutable(eq=False, kw_only=True)
class Weights(GaussianBlock):
    """Of the waves. The spectrum gives each its scale."""

    overlapping = True

    process: Process
    waves: Waves
    is_sized: bool = False

    @property
    def stan_level_scales(self) -> str:
        lengths = self.key("relative_lscale")
        decay = self.process.kernel.stan_decay(f"({self.key('frequencies')} * square({lengths}))")
        return f"sqrt(prod({lengths})) * {self.key('amplitudes')} .* {decay} + {LEAST_SCALE}"

    def level_scales(self, blocks: Blocks) -> Floats:
        return self.waves.scales(self.process.kernel, self.relative_lengths(blocks))

    def relative_lengths(self, blocks: Blocks) -> Floats:
        return blocks[self.key("lscale")] / self.process.ranges[:, None]


@immutable(eq=False)
class ProcessTerm(GaussianTerm):
    functions, in_a_product = ("gp",), "For a process in each group, write gp(x, by = g)."
    other_scales = (0.05, 10.0)
    stan_kinds = (*GaussianTerm.stan_kinds, "lscale", "frequencies", "amplitudes", "ranges")

    effects: Weights

    @classmethod
    def learn(cls, learning: Learning) -> Iterator["ProcessTerm"]:
        for p in learning.predictors:
            for call in p.calls(cls.functions):
                for process in learn_processes(call, learning.scope):
                    waves, label = process.first_waves(), f"the weights of the waves of {process.name}"
                    number, own = learning.next_gaussian_block, (p.key,)
                    weights = Weights(number, own, len(waves), label, groups=10, process=process, waves=waves)
                    yield cls({p.key: p}, weights)

    @property
    def process(self) -> Process:
        return self.effects.process

    @property
    def sd_names(self) -> list[str]:
        return [self._qualified(f"sdgp({self.process.name})")]

    def column_names(self) -> list[str]:
        return [self._qualified(self.process.name)]

    def blocks(self, context: PriorContext) -> list[ParameterBlock]:
        [key], process = self.predictors, self.process
        size = context.scales[key].spread / process.typical_multiplier
        prior = self._stated(context, "sdgp") or Prior("student_t", (3.0, 0.0, WIDTH * size))
        sd, weights = self.scales_and_effects([prior], [size], "weight", self._weight_names())
        return [sd, self._length_block(context), replace(weights, is_basis=True)]

    def _weight_names(self) -> tuple[str, ...]:
        [name] = self.column_names()
        return tuple(f"{name}[{n + 1}]" for n in range(self.effects.levels))

    def _length_block(self, context: PriorContext) -> ParameterBlock:
        process, names, priors, starts = self.process, [], [], []
        for suffix, (default, start) in process.default_lengths().items():
            names.append(name := self._qualified(f"lscale({process.name}){suffix}"))
            prior = (self._stated(context, "lscale", suffix) or default).within(0, math.inf, name)
            if prior.start() <= 0:
                raise UserError(prior.place, "a length scale must be above 0", "Give a positive number.")
            if prior.name == "flat" and prior.upper == math.inf:
                problem = f"under a flat prior, {name} would run off to infinity"
                raise UserError(
                    prior.place, problem, "Give it a distribution, or take it out for the default."
                )
            priors.append(prior)
            starts.append(prior.start(None if prior.key else start))
        return ParameterBlock(
            self.effects.key("lscale"), "lscale", tuple(names), np.array(starts), tuple(priors), least=0,
            is_scale=True, advice="The data say too little about {name}: give it a tighter prior.",
        )  # fmt: skip

    def _stated(self, context: PriorContext, kind: str, suffix: str = "") -> Prior | None:
        [predictor], whole = self.predictors.values(), f"{kind}({self.process.name})"
        of_call = f"{kind}({self.process.call.text})"
        own = dict.fromkeys([whole + suffix, whole, of_call + suffix, of_call])
        keys: list[PriorKey] = [(key, "a parameter") for text in own for key in predictor.prior_keys(text)]
        keys += [(key, "a class of parameters") for key in predictor.prior_keys(kind)]
        return context.stated.find(self._qualified(whole + suffix), keys, ONE_NUMBER)

    def _qualified(self, name: str) -> str:
        [predictor] = self.predictors.values()
        return predictor.qualified(name)

    def other_starts(self, layout: Layout) -> list[Move]:
        """A short length may follow what a long one takes for noise."""
        block, weights = layout[self.effects.key("lscale")], self.effects.key("r")

        def move(factor: float) -> Move:
            def moved(point: Blocks) -> Blocks:
                wanted = zip(block.priors, factor * point[block.key][:, 0], strict=True)
                lengths = np.array([[prior.start(length)] for prior, length in wanted])
                return {**point, block.key: lengths, weights: 0 * point[weights]}

            return moved

        return [*super().other_starts(layout), *map(move, _OTHER_LENGTHS)]

    def design(self, predictor: str, scope: ColumnScope) -> TermDesign:
        values = self.effects.waves.matrix(self.process.points(scope))
        values *= self.process.multiplier(scope)[:, None]
        return TermDesign(values)

    def value(self, predictor: str, design: TermDesign, blocks: Blocks) -> Floats:
        return design.values @ blocks[self.effects.key("r")]

    def stan_parameters(self, program: ProgramContext) -> Iterator[Fragment]:
        yield from super().stan_parameters(program)
        key, waves, block = self.effects.key, self.effects.waves, program.layout[self.effects.key("lscale")]
        yield declarations.vector(block, {})
        program.add_priors(block.names[0], block, range(len(block.names)))
        data = {
            key("frequencies"): waves.squares,
            key("amplitudes"): waves.amplitudes(self.process.kernel),
            key("ranges"): self.process.ranges,
        }
        count = key("J") if program.readable else len(waves)
        sizes = {"waves": count, "inputs": len(waves.widths), "lengths": len(block.names)}
        yield render("process", data, n=self.effects.number, label=self.process.name, **sizes)

    def stan(self, predictor: str, design: TermDesign, data: RowData) -> Iterator[Code]:
        waves = data.numbers(self.effects.key("Z"), design.values, f"the waves of {self.process.name}")
        yield waves * Code(self.effects.key("r"))

    def text(self, predictor: str, estimate: Callable[[str], str] | None) -> list[str]:
        return [self.process.name]

    def mathml(self, predictor: str) -> list[Markup]:
        return [mathml.of_row(mathml.words(self.process.name))]

    def equations(self) -> list[list[Markup]]:
        names = [*self.sd_names, self._qualified(f"lscale({self.process.name})")]
        first, *others = mathml.call(self.process.kernel.name, map(mathml.words, names))
        kernel = mathml.call("GP", [mathml.numeral(0), first + Markup().join(others)])
        return [[mathml.words(self.column_names()[0]) + mathml.operator("∼"), *kernel]]

    @property
    def resolution(self) -> Resolution:
        return _resolution(self.effects.waves)

    @property
    def is_sized(self) -> bool:
        return self.effects.is_sized

    def at_resolution(self, resolution: Resolution, layout: Layout) -> tuple["ProcessTerm", Layout]:
        waves = Waves(self.effects.waves.widths, *np.reshape(resolution, (2, -1)))
        term = replace(self, effects=replace(self.effects, levels=len(waves), waves=waves, is_sized=True))
        weights = replace(
            layout[self.effects.key("r")], names=term._weight_names(), start=np.zeros(len(waves))
        )
        return term, {weights.key: weights}

    def foreseen(self, rows: RowInformation, point: Blocks, layout: Layout) -> Resolution:
        [key], process = self.predictors, self.process
        sd, lengths = layout[self.effects.key("sd")], layout[self.effects.key("lscale")]
        curvatures = rows.curvatures[key]
        slopes = rows.slopes[key] + curvatures * self.value(key, self.design(key, rows.scope), point)[:, 0]
        noises, log_noise = np.ones(1), np.zeros(1)
        if key in rows.of_unknown_noise and (told := curvatures > 1e-6 * curvatures.mean()).any():
            noises = _NOISES_TRIED
            squares = (slopes[told] ** 2 / curvatures[told]).sum()
            log_noise = -(told.sum() * np.log(noises) + squares / noises) / 2
        seen = _sightings(process, rows.scope, curvatures, slopes)

        def log_prior(relative: Floats, sds: Floats) -> Floats:
            own = zip(lengths.priors, relative * process.ranges, strict=False)
            return _log_prior(sd.priors[0], sds) + sum(_log_prior(p, np.array([x])) for p, x in own)

        finest = self._waves_for(
            np.full(len(process.ranges), 1e4), process.first_waves().longest, len(slopes)
        )
        shape = self.effects.relative_lengths({lengths.key: lengths.start[:, None]})[:, 0]
        pilot = Pilot(
            process.kernel, seen, finest, shape, sd.start * _SDS_TRIED, noises, log_noise, log_prior
        )
        relative, variances = pilot.draws()
        needed = frequencies_needed(process.kernel, seen, relative, variances)
        return _resolution(self._waves_for(*_reach(needed, relative), len(slopes)))

    def shortfall(self, rows: RowInformation, draws: Blocks) -> Shortfall | None:
        [key], waves, [name] = self.predictors, self.effects.waves, self.column_names()
        sds = draws[self.effects.key("sd")][0]
        some = evenly_spaced(min(_CHECKED_DRAWS, len(sds)), len(sds))
        relative, curvatures = self.effects.relative_lengths(draws)[:, some], rows.curvatures[key]
        seen = _sightings(self.process, rows.scope, curvatures, rows.slopes[key])
        needed = frequencies_needed(self.process.kernel, seen, relative, sds[some] ** 2)
        too_fine = (needed > waves.highest[:, None]).mean(axis=1).max() > _MOST_TOO_FINE
        too_long = (relative > waves.longest[:, None]).mean(axis=1).max() > _MOST_TOO_LONG
        if not (too_fine or too_long):
            return None
        highest, longest = _reach(needed, relative)
        highest = np.maximum(waves.highest, highest * too_fine)
        longest = np.maximum(waves.longest, longest * too_long)
        wanted = _resolution(self._waves_for(highest, longest, len(curvatures)))
        if not too_fine:
            finding = f"the length scale of {name} is too long for the waves that stand for it"
            return Shortfall(wanted, finding, "Give lscale a tighter prior, or use a straight line.")
        return Shortfall(
            wanted,
            f"{name} has finer detail than its {len(waves):,} waves can show, so this fit is not exact",
            "Use a smoother kernel (exp_quad is the smoothest), fewer inputs, a prior that keeps lscale "
            "longer, or s(). For noise that lingers in time, use ar().",
        )

    def _waves_for(self, highest: Floats, longest: Floats, rows: int) -> Waves:
        """Rounded up, so that slight differences between machines and seeds leave them the same."""
        highest, longest = (2 ** (np.ceil(8 * np.log2(each) - 1e-6) / 8) for each in (highest, longest))
        most = max(min(limits.GP_WAVES, limits.GP_WAVES_TIMES_ROWS // rows), limits.GP_WAVES // 25)
        return Waves(self.effects.waves.widths, highest, longest).at_most(most)


def _reach(needed: Floats, lengths: Floats) -> tuple[Floats, Floats]:
    """The highest frequencies and the longest lengths to allow for."""
    return _HIGHER * np.quantile(needed, 0.985, axis=1), _LONGER * np.quantile(lengths, 0.998, axis=1)


def _resolution(waves: Waves) -> Resolution:
    return *waves.highest.tolist(), *waves.longest.tolist()


def _sightings(process: Process, scope: ColumnScope, curvatures: Floats, slopes: Floats) -> Sightings:
    points, place = np.unique(process.points(scope), axis=0, return_inverse=True)
    multiplier, place = process.multiplier(scope), place.ravel()
    precisions = np.bincount(place, curvatures * multiplier**2).astype(float)
    scores = np.bincount(place, slopes * multiplier).astype(float)
    return Sightings(points[precisions > 0], precisions[precisions > 0], scores[precisions > 0])


def _log_prior(prior: Prior, values: Floats) -> Floats:
    """Roughly, and for the logarithms of the values. It only guides the first size of the waves."""
    logs, arguments = np.log(values), prior.arguments
    if prior.name == "inv_gamma":
        heights = -arguments[0] * logs - arguments[1] / values
    elif prior.name == "lognormal":
        heights = -(((logs - arguments[0]) / arguments[1]) ** 2) / 2
    elif prior.name == "constant":
        heights = -(((logs - math.log(arguments[0])) / 0.03) ** 2) / 2
    else:
        heights = logs - 2.5 * np.log1p(((values - prior.start()) / prior.spread) ** 2 / 4)
    outside = np.log(values.clip(prior.lower, prior.upper)) - logs
    return heights - (outside / 0.03) ** 2 / 2


TERM = ProcessTerm
