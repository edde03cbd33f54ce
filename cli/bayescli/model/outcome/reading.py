"""Reading an outcome and its wrappers from rows, and refusing rows that make no sense."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescli.errors import UserError, listing
from bayescli.families.base import Family
from bayescli.language.columns import ColumnScope, known_labels
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, number_text
from bayescli.model.outcome.distribution import censored_intervals, truncation
from bayescli.model.outcome.observed import CENSORING, EXACT, INTERVAL, Observed
from bayescli.model.outcome.syntax import LeftSide
from bayescli.model.outcome.transform import Transform

_LARGEST_COUNT = 2**31 - 1  # Stan's integers
_CONDITIONS = ("trials", "se", "lb", "ub")


@dataclass(frozen=True)
class Reader:
    family: Family
    left: LeftSide
    scope: ColumnScope

    def observed(self, raw: Node, transform: Transform, labels: tuple[str, ...]) -> Observed:
        y = known_labels(self.scope.column(raw), labels, raw).numbers if labels else self.scope.numbers(raw)
        with np.errstate(all="ignore"):
            modelled = transform.forward(y)
        known = {name: self._known(name) for name in (*_CONDITIONS, "weights") if self._has(name)}
        observed = Observed(y, modelled, known | self._censoring())
        self._refuse(
            ~np.isfinite(modelled),
            self.left.response,
            "is undefined or infinite",
            "Filter those rows out, or model the outcome on another scale.",
            y,
        )
        self._check_bounds(known)
        self._check_range(observed)
        return observed

    def conditions(self) -> Observed:
        known, absent = {}, {}
        for name in filter(self._has, _CONDITIONS):
            try:
                known[name] = self._known(name)
            except UserError as error:
                absent[name] = error
        self._check_bounds(known)
        nothing = np.full(len(self.scope.table), np.nan)
        return Observed(nothing, nothing, known, absent)

    def _has(self, name: str) -> bool:
        return name in self.left.arguments or (name == "trials" and name in self.family.wrappers)

    def _known(self, name: str) -> Floats:
        if name == "trials":
            return self._trials()
        node = self.left.arguments[name]
        x = self.scope.numbers(node)
        if name == "weights":
            self._refuse(
                ~(np.isfinite(x) & (x >= 0)), node, "is not a weight", "Use finite weights of 0 or more.", x
            )
        elif name == "se":
            allowed = np.isfinite(x) & (x >= 0 if self.left.keeps_sigma else x > 0)
            self._refuse(~allowed, node, "is not a standard error", "Use finite numbers above 0.", x)
        self._refuse(np.isnan(x), node, "is missing", "Give every row a bound; Inf is no bound.")
        return x

    def _trials(self) -> Floats:
        arguments = self.left.arguments
        nodes = [self.left.response, arguments["failures"]] if "failures" in arguments else []
        nodes += [arguments["trials"]] if "trials" in arguments else []
        parts = [self.scope.numbers(node) for node in nodes]
        for node, x in zip(nodes, parts, strict=True):
            whole = (x >= 0) & (x <= _LARGEST_COUNT) & (x == np.floor(x))
            self._refuse(~whole, node, "is not a count", f"Use whole numbers, 0 to {_LARGEST_COUNT:,}.", x)
        return np.sum(parts, axis=0) if parts else np.ones(len(self.scope.table))

    def _censoring(self) -> dict[str, Floats]:
        if (node := self.left.arguments.get("censoring")) is None:
            return {}
        value = self.scope.column(node)
        codes = value.numbers
        if value.kind == "label":
            meanings = {**CENSORING, **{str(code): code for code in CENSORING.values()}}
            codes = np.array([*(meanings.get(level.lower(), np.nan) for level in value.levels), np.nan])[
                value.codes
            ]
        remedy = 'Use 0 or "none", 1 or "right", -1 or "left", and 2 or "interval".'
        self._refuse(~np.isin(codes, list(CENSORING.values())), node, "is not a kind of censoring", remedy)
        if "y2" not in self.left.arguments:
            remedy = f"Give the intervals' upper ends: cens({node.text}, upper). For 1 = censored, 2 = died, write cens({node.text} == 1)."
            self._refuse(codes == INTERVAL, node, "means an interval", remedy)
            return {"censoring": codes}
        ends = np.where(codes == INTERVAL, self.scope.numbers(self.left.arguments["y2"]), np.inf)
        self._refuse(
            np.isnan(ends), self.left.arguments["y2"], "is missing", "Give each interval its upper end."
        )
        return {"censoring": codes, "y2": ends}

    def _check_bounds(self, known: dict[str, Floats]) -> None:
        if "trunc" in self.left.calls:
            low, high = truncation(self.family, known)
            empty = np.broadcast_to(self._is_empty(low, high, known), len(self.scope.table))
            self._refuse(
                empty,
                self.left.calls["trunc"],
                "leaves no possible outcome",
                "Put lb below ub, within the family's range.",
            )

    def _check_range(self, observed: Observed) -> None:
        y, node, known = observed.modelled, self.left.response, observed.known
        family, exact = self.family, known.get("censoring", np.zeros_like(y)) == EXACT
        remedy = (
            f"The {family.name} family takes {family.support.description}. Choose another, or mend the rows."
        )
        allowed = family.support.holds(y) | (~exact & np.isin(y, family.bounds))
        self._refuse(~allowed | (family.discrete & (y > _LARGEST_COUNT)), node, "is out of range", remedy, y)
        if "trials" in known:
            remedy = f"Give the number of trials: {node.text} | trials(n), where n is at least {node.text}."
            self._refuse(y > known["trials"], node, "is more than the trials", remedy, y)
        outside = (y < known.get("lb", -np.inf)) | (y > known.get("ub", np.inf))
        remedy = "Truncated data have no such rows. Filter them out, widen the bounds, or use cens()."
        self._refuse(outside, node, "is outside the bounds of trunc()", remedy, y)
        if "censoring" in known:
            low, high = censored_intervals(family, observed)
            remedy = (
                "Right means above the value, left up to it, and an interval's upper end must be the larger."
            )
            self._refuse(
                ~exact & self._is_empty(low, high, known),
                self.left.calls["cens"],
                "leaves no possible outcome",
                remedy,
                y,
            )
            if family.support.atoms and not family.discrete:
                self._refuse(~exact & (y == 0), node, "is censored at 0", "Record a zero as not censored.")
        if "weights" in known and len(y) and not known["weights"].any():
            raise UserError(self.left.calls["weights"].place, "every weight is 0", "Give some rows a weight.")

    def _is_empty(self, low: Floats, high: Floats, known: Any) -> np.ndarray:
        high = np.minimum(high, known.get("trials", self.family.support.upper))
        return (low >= high) | self.family.support.wholly_above(high)

    def _refuse(
        self, wrong: np.ndarray, node: Node, problem: str, remedy: str, shown: Floats | None = None
    ) -> None:
        if not wrong.any():
            return
        rows = self.scope.table.source_rows[wrong].tolist()
        where = f"row{'s' * (len(rows) > 1)} {listing(rows, quote='')} of {self.scope.table.name}"
        first = np.nan if shown is None else shown[wrong][0]
        example = "" if np.isnan(first) else f" (row {rows[0]} has {number_text(first)})"
        raise UserError(node.place, f"{node.text} {problem} in {where}{example}", remedy)
