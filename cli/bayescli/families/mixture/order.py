"""Which parameter numbers a mixture's components. Without one, swapping two alike gives the same fit."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bayescli.errors import Place, UserError
from bayescli.families.mixture.shares import THETA
from bayescli.immutable import immutable
from bayescli.parameters.blocks import Layout
from bayescli.parameters.namespace import Namespace
from bayescli.parameters.prior import WIDTH, Prior

NO_ORDER = "none"
# A block's key, and a place in it.
Entry = tuple[str, int]


@immutable
class Order:
    """`stated` is the spec's word for it, if it has one. `alike` says that all families and links are one."""

    stated: str
    alike: bool
    count: int
    place: Place

    def entries(self, layout: Layout, namespace: Namespace) -> list[Entry]:
        """The parameters that rise from the first component to the last; none if there is no order."""
        if self.stated == NO_ORDER or not (self.stated or self.alike):
            return []
        if not self.stated:
            found = self._levels(layout, namespace)
            priors = _priors(found, layout)
            follows = all(
                low.start() <= high.start() for low, high in pairwise(priors) if low.key and high.key
            )
            return found if follows and all(prior.free for prior in priors) else []
        patterns = [f"{self.stated}#", f"{self.stated}#~Intercept", f"mu#~{self.stated}"]
        if not (found := self._first_of(patterns, layout, namespace)):
            remedy = 'Order by "mu", a parameter such as "sigma", a coefficient that all have, or "none".'
            raise UserError(self.place, f'the components have no "{self.stated}" in common', remedy)
        priors = _priors(found, layout)
        same_range = len({(p.lower, p.upper) for p in priors}) == 1 and "constant" not in {
            p.name for p in priors
        }
        if not (all(prior.free for prior in priors) if found[0][0] == "b" else same_range):
            problem = (
                f'the components cannot be ordered by "{self.stated}", as priors bound, fix or shrink it'
            )
            raise UserError(self.place, problem, 'Write order = "none", and let the priors tell them apart.')
        return found

    def imposed(self, layout: Layout, namespace: Namespace) -> Layout:
        """With the components apart at the start, where no climb could otherwise part them."""
        entries, blocks = self.entries(layout, namespace), dict(layout)
        steps = np.linspace(-1, 1, self.count)
        for apart in dict.fromkeys(map(tuple, (self._levels(layout, namespace), entries))):
            priors = _priors(apart, layout)
            wanted = np.array([blocks[key].start[n] for key, n in apart])
            if apart and apart[0][0] == "b":
                reach = min(min(prior.spread for prior in priors), 1e100) / WIDTH
                wanted = np.sort(wanted) + steps * (reach if reach < 1e99 else 1)
            elif apart:
                lower, upper = priors[0].lower, priors[0].upper
                room = min(wanted[0] - lower, upper - wanted[0])
                wanted = wanted[0] + steps * (room / 2 if room < np.inf else 1)
            for (key, n), prior, value in zip(apart, priors, wanted.tolist(), strict=True):
                start = blocks[key].start.copy()
                start[n] = prior.start(value)
                blocks[key] = replace(blocks[key], start=start)
        if entries and entries[0][0] == "b":
            blocks["b"] = replace(blocks["b"], rising=(*blocks["b"].rising, tuple(n for _, n in entries)))
        return blocks

    def is_assumed(self, layout: Layout, namespace: Namespace, parameters: Sequence[str]) -> bool:
        """Whether it rules out fits that are no mere renumbering, though the spec did not ask for that."""
        if self.stated or not (entries := self.entries(layout, namespace)):
            return False
        if all(
            low.key and high.key and low.start() < high.start()
            for low, high in pairwise(_priors(entries, layout))
        ):
            return False
        described = [_described(layout, namespace, parameters, n) for n in range(1, self.count + 1)]
        uneven = any(
            len(set(prior.arguments)) > 1
            if key == namespace.key(THETA)
            else re.search(rf"{THETA}\d", prior.key)
            for key, block in layout.items()
            for prior in block.priors
        )
        return uneven or any(each != described[0] for each in described)

    def _levels(self, layout: Layout, namespace: Namespace) -> list[Entry]:
        """The intercepts, or else the first coefficient that all components have."""
        first = namespace.qualified("mu1~")
        names = [name.removeprefix(first) for name in layout["b"].names if name.startswith(first)]
        return self._first_of([f"mu#~{name}" for name in names], layout, namespace)

    def _first_of(self, patterns: Sequence[str], layout: Layout, namespace: Namespace) -> list[Entry]:
        """In a pattern, the first # stands for a component's number."""
        known = {
            name: (key, n)
            for key, block in layout.items()
            if key == "b" or block.kind == "family"
            for n, name in enumerate(block.names)
        }
        for pattern in patterns:
            names = [namespace.qualified(pattern.replace("#", str(n), 1)) for n in range(1, self.count + 1)]
            if all(name in known for name in names):
                return [known[name] for name in names]
        return []


def _priors(entries: Sequence[Entry], layout: Layout) -> list[Prior]:
    return [layout[key].priors[n] for key, n in entries]


def _described(layout: Layout, namespace: Namespace, parameters: Sequence[str], number: int) -> set[str]:
    """A component's parameters, without its number, each with its prior if that is stated."""
    own, found = (
        re.compile(rf"(?<!\w){re.escape(namespace.qualified(''))}({'|'.join(parameters)}){number}\b"),
        set(),
    )
    for block in (block for block in layout.values() if not block.is_correlation):
        for name, prior in zip(
            (block.shared_name,) if block.shared_name else block.names, block.priors, strict=False
        ):
            if own.search(name):
                found.add(own.sub(r"\1", name) + f" {prior} {prior.lower} {prior.upper}" * bool(prior.key))
    return found
