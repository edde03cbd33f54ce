"""A likelihood in the exported program. Independent rows get their density, scores and draws here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayescli.families.base import Family
from bayescli.families.stan_distribution import StanDistribution, StanInputs
from bayescli.immutable import immutable
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats, Mask
from bayescli.model.outcome import Observed, Outcome
from bayescli.model.outcome.distribution import censored_intervals, limited_sides, truncation
from bayescli.stan.readable import ReadableRows, braced, for_each_row, numbered

_ATTEMPTS = 10_000
_SIDES = {"above": 1, "below": -1, "within": 2}  # the codes of cens()
_UNLIMITED = 3

# A test of row n, which may be empty, and what the row adds to the log-likelihood if it passes.
Branch = tuple[str, Code]


@immutable(eq=False)
class Exported:
    """Statements: `model` adds to the target, `scores` add to `log_lik`, and `draws` make `y_rep`.

    `prepared` are transformed parameters that these read. `log_jacobian` takes `log_lik` to the raw scale.
    """

    model: list[str]
    scores: list[str]
    draws: list[str]
    log_jacobian: Floats
    prepared: tuple[str, ...] = ()


@immutable(eq=False)
class Exporting:
    """`variables` are the predictors and the blocks as reported, by their keys."""

    data: ReadableRows
    variables: Mapping[str, Code]
    predictors: frozenset[str]
    prior_only: bool

    def inputs(self, outcome: Outcome, observed: Observed, one_row: bool = True) -> StanInputs:
        family = outcome.family
        keys = {name: outcome.key(name) for name in [*outcome.links, family.intercept_block] if name}
        own = {name: self.variables[key] for name, key in keys.items() if key in self.variables}
        linear = {name: value for name, value in own.items() if keys[name] in self.predictors}
        constant = {name: value for name, value in own.items() if name not in linear}
        inputs = StanInputs(
            self.data, outcome.links, linear, constant, family.discrete, observed.known,
            outcome.namespace.suffix, one_row,
        )  # fmt: skip
        if "se" not in observed.known:
            return inputs
        error = inputs.column("se", observed.known["se"], _written(outcome, "se", "known standard errors"))
        return inputs.replacing(sigma=apply("hypot", error, inputs["sigma"]) if "sigma" in own else error)

    def outcome(self, outcome: Outcome, observed: Observed) -> Code:
        family, label = outcome.family, outcome.left.response.text
        if outcome.event:
            label += f": 0 = {outcome.labels[0]}, 1 = {outcome.event}"
        elif family.categories:
            label += f": {numbered(family.categories)}"
            label += ". Each item counts from 1 at its own lowest category" * bool(family.items)
        label += ". Where it is missing, this is a stand-in" * bool(observed.gaps.any())
        values = family.stan_outcome(observed.modelled, observed.known)
        return self.data.column(outcome.key("y"), values, label, family.discrete)

    def rows(
        self,
        outcome: Outcome,
        observed: Observed,
        chains: list[list[Branch]],
        seen: Mask | None = None,
        named: Sequence[str] = (),
    ) -> tuple[list[str], list[str]]:
        """The model's loop and the scores'. After `named`, a row takes one branch of each chain."""
        weight, tests = None, []
        if seen is not None and not seen.all():
            label = "0 where there is no outcome, and else 1"
            tests.append(f"{self.data.column(outcome.key('seen'), seen, label, whole=True)}[n]")
        if observed.weights is not None:
            weight = self.data.column("weight", observed.weights, "how many cases each row stands for").at(
                "n"
            )
            tests += [f"{weight} > 0"] * (not observed.weights.all())

        def loop(statement: Callable[[Code], str]) -> list[str]:
            lines = [
                f"{'else ' * bool(place)}{f'if ({test}) ' * bool(test)}{statement(term)}"
                for chain in chains
                for place, (test, term) in enumerate(chain)
            ]
            lines = [*named, *lines]
            return for_each_row(braced(f"if ({' && '.join(tests)})", lines) if tests else lines)

        return (
            loop(lambda term: f"target += {term if weight is None else weight * term};"),
            loop(lambda term: f"log_lik[n] += {term};"),
        )

    def draw(
        self, target: str, distribution: StanDistribution, skips: bool, body: Sequence[str] = ()
    ) -> list[str]:
        """If the likelihood `skips` rows, their parameters may be out of range. Such a row then stays NaN."""
        body = list(body) or [f"{target}[n] = {distribution.draw};"]
        if distribution.valid and (skips or self.prior_only):
            return braced(f"if ({' && '.join(dict.fromkeys(distribution.valid))})", body)
        return body


def exported_rows(outcome: Outcome, observed: Observed, export: Exporting) -> Exported:
    family, y, y_rep = outcome.family, export.outcome(outcome, observed), outcome.key("y_rep")
    is_limited = observed.is_censored_or_truncated
    inputs = replace(export.inputs(outcome, observed), locals={} if is_limited else None)
    distribution = family.stan_distribution(inputs)
    named = [f"real {name} = {value};" for name, value in (inputs.locals or {}).items()]
    limits, drawn = _Limits(family, observed, inputs, distribution), []
    chains = [
        limits.censored(y.at("n")) if observed.censored.any() else [("", distribution.log_density(y.at("n")))]
    ]
    if truncated := limits.truncated():
        chains.append(truncated)
        drawn = limits.draw(y_rep)
    model, scores = export.rows(outcome, observed, chains, ~observed.gaps, named)
    if not (is_limited or observed.gaps.any()) and observed.weights is None:
        whole = family.stan_distribution(export.inputs(outcome, observed, one_row=False)).vectorised
        model = [f"{y} ~ {whole};"] if whole else model
    skips = not (observed.row_weights * ~observed.gaps).all() or all(test for test, _ in chains[0])
    draws = [f"vector[N] {y_rep};", *for_each_row([*named, *export.draw(y_rep, distribution, skips, drawn)])]
    return Exported(model, scores, draws, log_jacobian(outcome, observed))


def log_jacobian(outcome: Outcome, observed: Observed) -> Floats:
    return np.where(observed.gaps | (observed.row_weights == 0), 0, outcome.log_jacobian(observed))


def _written(outcome: Outcome, argument: str, otherwise: str) -> str:
    return f"{otherwise}: {node.text}" if (node := outcome.left.arguments.get(argument)) else otherwise


@immutable(eq=False)
class _Limits:
    """Censoring and truncation. Both are probabilities that low < Y <= high."""

    family: Family
    observed: Observed
    inputs: StanInputs
    distribution: StanDistribution

    def censored(self, y: Code) -> list[Branch]:
        low, high = censored_intervals(self.family, self.observed)
        codes = np.where(self.observed.censored, self._codes(low, high), 0)
        meanings = {0: "exact", 1: "right-censored", -1: "left-censored", 2: "within an interval"}
        kind = self._kind("censoring", codes, meanings)
        ends = [
            y if (end == self.observed.modelled)[used].all() else self._end(name, end, used, label)
            for name, end, used, label in (
                ("y_above", low, np.isin(codes, (1, 2)), "what a censored row is known to lie above"),
                ("y_up_to", high, np.isin(codes, (-1, 2)), "what a censored row is known not to exceed"),
            )
        ]
        exact = [(f"{kind} == 0", self.distribution.log_density(y))] if (codes == 0).any() else []
        return _closed([*exact, *self._masses(kind, codes, *ends)], codes)

    def truncated(self) -> list[Branch]:
        codes, kind, low, high = self._truncation()
        return _closed([(test, -mass) for test, mass in self._masses(kind, codes, low, high)], codes)

    def draw(self, y_rep: str) -> list[str]:
        codes, kind, low, high = self._truncation()
        tests = []
        for side, test in ((1, f"drawn > {low}"), (-1, f"drawn <= {high}")):
            if (limited := np.isin(codes, (side, 2))).any():
                free = (f"{kind} == {code} || " for code in np.unique(codes[~limited]))
                tests.append(test if limited.all() else f"({''.join(free)}{test})")
        kept = f"if ({' && '.join(tests)}) {y_rep}[n] = drawn;"
        body = [f"real drawn = {self.distribution.draw};", kept, "attempts += 1;"]
        return ["int attempts = 0;", *braced(f"while (is_nan({y_rep}[n]) && attempts < {_ATTEMPTS})", body)]

    def _truncation(self) -> tuple[np.ndarray, Code, Code, Code]:
        low, high = (
            np.broadcast_to(x, len(self.observed)) for x in truncation(self.family, self.observed.known)
        )
        codes = self._codes(low, high)
        return (
            codes,
            self._kind("truncation", codes, {1: "from below", -1: "from above", 2: "at both ends"}),
            self._end("seen_above", low, np.isin(codes, (1, 2)), "a row is seen only if it lies above this"),
            self._end(
                "seen_up_to", high, np.isin(codes, (-1, 2)), "a row is seen only if it is at most this"
            ),
        )

    def _codes(self, low: Floats, high: Floats) -> np.ndarray:
        sides = limited_sides(self.family, self.observed.known, low, high)
        return np.select(list(sides.values()), [_SIDES[side] for side in sides], _UNLIMITED)

    def _kind(self, name: str, codes: np.ndarray, meanings: dict[int, str]) -> Code:
        if len(present := np.unique(codes)) == 1:
            return Code(str(present[0]))
        label = ", ".join(f"{code} = {meanings.get(code, 'no limit')}" for code in present)
        return self.inputs.column(name, codes, label, whole=True)

    def _end(self, name: str, values: Floats, used: Mask, label: str) -> Code:
        if not used.any():
            return Code("0")
        label += "; 0 where there is no such limit" * (not used.all())
        return self.inputs.column(name, np.where(used, values, 0), label, self.family.discrete)

    def _masses(self, kind: Code, codes: np.ndarray, low: Code, high: Code) -> list[Branch]:
        tail = self.distribution.log_tail

        def mass(code: int) -> Code:
            if code != _SIDES["within"]:
                return tail(low, True) if code == _SIDES["above"] else tail(high, False)
            # The upper tails serve only where the lower ones are so near 1 that they would lose their digits.
            lower = apply("log_diff_exp", tail(high, False), tail(low, False))
            upper = apply("log_diff_exp", tail(low, True), tail(high, True))
            return Code(f"({tail(low, False)} < -1e-6\n  ? {lower}\n  : {upper})")

        return [(f"{kind} == {code}", mass(code)) for code in _SIDES.values() if (codes == code).any()]


def _closed(chain: list[Branch], codes: np.ndarray) -> list[Branch]:
    """The last branch needs no test, unless some rows take none."""
    return chain if (codes == _UNLIMITED).any() else [*chain[:-1], ("", chain[-1][1])]
