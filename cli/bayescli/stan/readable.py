"""What components write with when the program is for people to read and edit, and not for speed."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayescli.immutable import immutable
from bayescli.language.stan import Code, number
from bayescli.language.values import Floats
from bayescli.parameters.blocks import ParameterBlock
from bayescli.parameters.distributions import DISTRIBUTIONS
from bayescli.parameters.prior import Prior
from bayescli.stan.builder import RowData, unused
from bayescli.stan.context import ProgramContext, selection
from bayescli.stan.fragment import Fragment, comment, family_function, family_functions, render, rendered
from bayescli.stan.naming import identifiers, tagged

_MOST_PRIOR_LINES, _MOST_LABELS = 60, 40
_COMMENT_WIDTH, _CODE_WIDTH, _LEAST_WIDTH = 100, 110, 40


@immutable(eq=False)
class ReadableContext(ProgramContext):
    """Each prior is a ~ statement with its numbers, beside the name that the fit reports."""

    readable = True

    def add_priors(self, default: str, block: ParameterBlock, places: Iterable[int]) -> None:
        alike: dict[tuple[str, tuple[float, ...]], list[int]] = {}
        for place in (places := list(places)):
            alike.setdefault((block.priors[place].name, _rounded(block.priors[place])), []).append(place)
        if len(alike) > _MOST_PRIOR_LINES:
            alike = {}
            for place in places:
                alike.setdefault((block.priors[place].name, ()), []).append(place)
        for own in alike.values():
            names = [block.names[place] for place in own]
            shown = ", ".join(names) if len(names) < 4 else f"{names[0]}, ..., {names[-1]}"
            remark = "".join(f", {text}" for text in block.remarks[own[0] : own[0] + 1] if text)
            index = selection(own, len(block.names), scalar=True)
            self.add_prior(shown + remark, block.key + index, [block.priors[place] for place in own])

    def add_prior(self, description: str, variable: str, priors: Sequence[Prior]) -> None:
        if (name := priors[0].name) not in DISTRIBUTIONS:
            return
        arguments = []
        columns = np.array([_rounded(prior) for prior in priors]).T
        for parameter, column in zip(DISTRIBUTIONS[name].parameters.split(), columns, strict=True):
            if (column == column[0]).all():
                arguments.append(number(column[0]))
            else:
                arguments.append(unused(f"{variable.partition('[')[0]}_prior_{parameter}", self._data))
                self._data[arguments[-1]] = column
        self.add_log_prior(description, f"{name}_lpdf({variable} | {', '.join(arguments)})")

    def log_prior_fragment(self) -> Fragment:
        lines = []
        for description, density in self.log_priors:
            name, _, inside = density.partition("_lpdf(")
            variable, _, arguments = inside.partition(" | ")
            lines.append((f"{variable} ~ {name}({arguments};", description * (description != variable)))
        return render("export/priors", self._data, lines=lines, arrays=self._data)


def _rounded(prior: Prior) -> tuple[float, ...]:
    """A default keeps six digits, or as many more as leave its range and its place as they are."""
    for digits in () if prior.key or prior.name not in DISTRIBUTIONS else (6, 9, 12):
        short = replace(prior, arguments=tuple(float(f"{x:.{digits}g}") for x in prior.arguments))
        if short.support == prior.support and abs(short.start() - prior.start()) < 1e-5 * prior.spread:
            return short.arguments
    return prior.arguments


@dataclass
class ReadableRows(RowData):
    """All the data of a program, and the functions that it may call. Equal arrays keep their own names.

    `places` has each coefficient's variable, and its position there unless it is a number. `variables` names
    the predictors, and `widths` the variables that count some matrices' columns. `names` are for renaming.
    """

    places: Sequence[tuple[str, int | None]] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    widths: Mapping[str, str] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    functions: dict[str, str] = field(default_factory=dict)

    def declare(self, stan_type: str, name: str, values: Any, label: str) -> str:
        values = np.asarray(values, dtype=np.int64 if re.search(r"\bint\b", stan_type) else float)
        for _, known, own in self.declarations:
            if own == label and known.startswith(name) and np.array_equal(self.arrays[known], values):
                return known
        self.arrays[name := unused(name, self.arrays)] = values if values.ndim else values.item()
        self.declarations.append((stan_type, name, label))
        return name

    def column(self, name: str, values: Any, label: str, whole: bool = False) -> Code:
        return Code(self.declare("array[N] int" if whole else "vector[N]", name, values, label), per_row=True)

    def numbers(self, name: str, values: Floats, label: str) -> Code:
        if values.ndim == 2:
            width = self.widths.get(name, values.shape[1])
            return Code(self.declare(f"matrix[N, {width}]", name, values, label), per_row=True)
        if label.isidentifier():
            same = (known for _, known, own in self.declarations if own == label and known in self.names)
            if known := next((k for k in same if np.array_equal(self.arrays[k], values)), None):
                return Code(known, per_row=True)
            name = unused(name, self.arrays)
            self.names |= tagged({name: "x"}, label)
        return self.column(name, values, label)

    def coefficients(self, places: Sequence[int], scalar: bool = False) -> Code:
        variable, positions = self.places[places[0]][0], [self.places[place][1] for place in places]
        return Code(variable + selection([n for n in positions if n is not None], 0, scalar))

    def variable(self, key: str) -> str:
        return self.variables.get(key) or super().variable(key)

    def define(self, template: str, **context: Any) -> None:
        """The template's functions, with blank lines between them. Only those that are called are kept."""
        for text in rendered(template, **context).strip().split("\n\n"):
            self.functions[re.findall(r"^(?!//).*?(\w+)\(", text, re.MULTILINE)[0]] = text.strip("\n")

    def called_from(self, code: str) -> tuple[str, ...]:
        """The definitions that some code needs, each after those that it calls."""
        known = {name: family_function(name, True) for name in family_functions()} | self.functions
        found, seen = [], set()

        def visit(text: str) -> None:
            for word in identifiers(text):
                for name in (word, f"{word}_lpdf", f"{word}_lpmf"):
                    if name in known and name not in seen:
                        seen.add(name)
                        visit(known[name])
                        found.append(known[name])

        visit(code)
        return tuple(found)

    def _named(self, name: str, values: np.ndarray, stan_type: str, label: str) -> str:
        return self.declare(stan_type, name, values, label)


def numbered(labels: Sequence[str]) -> str:
    """What the numbers from 1 stand for."""
    if all(label == str(n) for n, label in enumerate(labels, 1)):
        return f"1 to {len(labels)}"
    shown = ", ".join(f'{n} = "{label}"' for n, label in enumerate(labels[:_MOST_LABELS], 1))
    return shown + f", and {len(labels) - _MOST_LABELS:,} more" * (len(labels) > _MOST_LABELS)


def comment_lines(text: str) -> list[str]:
    return [f"// {comment(line)}" for line in textwrap.wrap(text, _COMMENT_WIDTH)]


def folded_lines(code: str) -> str:
    """A long statement is broken between its operands, inside as few brackets as can be."""
    found = []
    for line in code.splitlines():
        indent = " " * (len(line) - len(line.lstrip()) + 4)
        while len(statement := re.split(r'//|"', line)[0].rstrip()) > _CODE_WIDTH:
            depths = np.cumsum([(c in "([{") - (c in ")]}") for c in statement[:_CODE_WIDTH]])
            gaps = re.finditer(r"(?<=[,|]) | (?=[-+] |&& |\|\| )", statement[:_CODE_WIDTH])
            if not (places := [gap.start() for gap in gaps if gap.start() > _LEAST_WIDTH]):
                break
            place = min(reversed(places), key=lambda place: depths[place])
            found.append(line[:place])
            line = indent + line[place + 1 :]
        found.append(line)
    return "\n".join([*found, ""])


def braced(head: str, body: Sequence[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"  {line}" for text in body for line in text.splitlines()), "}"]


def for_each_row(body: Sequence[str]) -> list[str]:
    return braced("for (n in 1:N)", body)
