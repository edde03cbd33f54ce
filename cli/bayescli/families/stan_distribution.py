"""A row's distribution as a person would write it in Stan: by Stan's own name, where it has one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from typing import Any

from bayescli.families.links import Link
from bayescli.immutable import immutable
from bayescli.language.stan import Code, apply
from bayescli.language.values import Floats
from bayescli.stan.builder import unused
from bayescli.stan.readable import ReadableRows

# What a random number generator asks of an argument, by the letters that `StanInputs.named` takes.
_DOMAINS = {
    "r": "is_finite({})",
    "+": "is_positive({})",
    "p": "is_probability({})",
    "v": "is_finite(sum({}))",
}


@immutable
class StanDistribution:
    """`log_tail` is of Y > y if its flag is set, and else of Y <= y. `draw` throws unless `valid` all hold.

    `vectorised` can follow a ~ for all the rows at once. It is empty if rows must come one at a time.
    """

    log_density: Callable[[Code], Code]
    log_tail: Callable[[Code, bool], Code]
    draw: Code
    valid: tuple[str, ...] = ()
    vectorised: str = ""

    @property
    def safe_draw(self) -> Code:
        tests = " && ".join(dict.fromkeys(self.valid))
        return Code(f"({tests} ? {self.draw} : not_a_number())") if tests else self.draw

    def scored_as(self, other: "StanDistribution") -> "StanDistribution":
        """With the density of another form of itself, such as one that takes the link's scale."""
        return replace(self, log_density=other.log_density, vectorised=other.vectorised)


@immutable(eq=False)
class StanInputs:
    """`inputs[name]` is a parameter on its own scale: in row `n` if `one_row`, and else in all the rows.

    `known` has the rows' own numbers, and `suffix` ends the names of the outcome's variables. If `locals` is
    given, it gathers the values that a loop over the rows is to name first, as it uses them several times.
    """

    data: ReadableRows
    links: Mapping[str, Link]
    linear: Mapping[str, Code]
    constant: Mapping[str, Code]
    discrete: bool = False
    known: Mapping[str, Floats] = field(default_factory=dict)
    suffix: str = ""
    one_row: bool = True
    locals: dict[str, Code] | None = None

    def __getitem__(self, name: str) -> Code:
        if name in self.linear:
            return self.links[name].stan_inverse(self.predictor(name))
        return self._seen(self.constant[name])

    def predictor(self, name: str = "mu") -> Code:
        return self._seen(self.linear[name])

    def local(self, name: str, value: Code) -> Code:
        if self.locals is None:
            return value
        self.locals[name := unused(f"row_{name}", self.locals)] = value
        return Code(name)

    def has_link(self, link: Link) -> bool:
        """Whether mu comes from a predictor by this link."""
        return "mu" in self.linear and self.links["mu"] is link

    def column(self, name: str, values: Any, label: str, whole: bool = False) -> Code:
        return self._seen(self.data.column(name + self.suffix, values, label, whole))

    @property
    def trials(self) -> Code:
        if "trials" in self.constant:
            return self["trials"]
        return self.column("trials", self.known["trials"], "the number of trials", whole=True)

    def replacing(self, **parameters: Code) -> "StanInputs":
        linear = {name: value for name, value in self.linear.items() if name not in parameters}
        return replace(self, linear=linear, constant={**self.constant, **parameters})

    def as_arguments(self, names: Sequence[str]) -> "StanInputs":
        """As the body of a function sees them."""
        return replace(
            self, linear={}, constant={name: Code(name) for name in names}, one_row=True, locals=None
        )

    def named(self, name: str, domains: str, *arguments: Code, vectorised: bool = True) -> StanDistribution:
        """`domains` has a letter for each argument: real, +, probability, vector, or - for any value."""
        listed = ", ".join(map(str, arguments))
        return StanDistribution(
            lambda y: Code(f"{name}_{'lpmf' if self.discrete else 'lpdf'}({y} | {listed})"),
            lambda y, upper: Code(f"{name}_{'lccdf' if upper else 'lcdf'}({y} | {listed})"),
            apply(f"{name}_rng", *arguments),
            tuple(_DOMAINS[d].format(x) for d, x in zip(domains, arguments, strict=True) if d != "-"),
            f"{name}({listed})" * vectorised,
        )

    def _seen(self, value: Code) -> Code:
        return value.at("n") if self.one_row else value


def stan_vector(entries: Sequence[Code]) -> Code:
    return Code(f"[{', '.join(map(str, entries))}]'")
