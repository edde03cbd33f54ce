"""Refusing rows that make no sense, by their numbers."""

from dataclasses import dataclass

import numpy as np

from bayescli.errors import UserError, row_listing
from bayescli.families.base import Family
from bayescli.language.columns import Columns
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, number_text
from bayescli.limits import LARGEST_COUNT
from bayescli.model.outcome.distribution import censored_intervals, truncation
from bayescli.model.outcome.observed import Observed
from bayescli.model.outcome.syntax import LeftSide


@dataclass(frozen=True)
class RowFaults:
    family: Family
    left: LeftSide
    table: Columns

    def refuse(
        self, wrong: np.ndarray, node: Node, problem: str, remedy: str, shown: Floats | None = None
    ) -> None:
        if not wrong.any():
            return
        rows = self.table.source_rows[wrong].tolist()
        where = f"{row_listing(rows)} of {self.table.name}"
        first = np.nan if shown is None else shown[wrong][0]
        example = "" if np.isnan(first) else f" (row {rows[0]} has {number_text(first)})"
        raise UserError(node.place, f"{node.text} {problem} in {where}{example}", remedy).in_rows(wrong)

    def check(self, observed: Observed) -> None:
        remedy = "Filter those rows out, or model the outcome on another scale."
        self.refuse(
            ~np.isfinite(observed.modelled),
            self.left.response,
            "is undefined or infinite",
            remedy,
            observed.y,
        )
        self.check_bounds(observed)
        self._check_range(observed)
        if observed.censoring is not None:
            self._check_censoring(observed, observed.censored)
        if observed.weights is not None and len(observed) and not observed.weights.any():
            raise UserError(self.left.calls["weights"].place, "every weight is 0", "Give some rows a weight.")

    def check_bounds(self, observed: Observed) -> None:
        if call := self.left.calls.get("trunc"):
            empty = self._is_empty(*truncation(self.family, observed.known), observed)
            self.refuse(
                empty, call, "leaves no possible outcome", "Put lb below ub, within the family's range."
            )

    def _check_range(self, observed: Observed) -> None:
        family, y, node, known = self.family, observed.modelled, self.left.response, observed.known
        at_censored_end = observed.censored & np.isin(y, family.bounds)
        remedy = (
            f"The {family.name} family takes {family.support.description}. Choose another, or mend the rows."
        )
        self.refuse(~family.support.holds(y) & ~at_censored_end, node, "is out of range", remedy, y)
        if family.discrete:
            remedy = "Model counts this large with the gamma or lognormal family."
            self.refuse(y > LARGEST_COUNT, node, f"passes the limit of {LARGEST_COUNT:,}", remedy, y)
        remedy = f"Give the number of trials: {node.text} | trials(n), where n is at least {node.text}."
        self.refuse(y > known.get("trials", np.inf), node, "is more than the trials", remedy, y)
        outside = (y < known.get("lb", -np.inf)) | (y > known.get("ub", np.inf))
        remedy = "Truncated data have no such rows. Filter them out, widen the bounds, or use cens()."
        self.refuse(outside, node, "is outside the bounds of trunc()", remedy, y)

    def _check_censoring(self, observed: Observed, censored: np.ndarray) -> None:
        family, y = self.family, observed.modelled
        empty = self._is_empty(*censored_intervals(family, observed), observed)
        remedy = "Right means above the value, left up to it, and an interval's upper end must be the larger."
        self.refuse(censored & empty, self.left.calls["cens"], "leaves no possible outcome", remedy, y)
        if family.support.atoms and not family.discrete:
            self.refuse(
                censored & (y == 0), self.left.response, "is censored at 0", "Record a zero as not censored."
            )

    def _is_empty(self, low: Floats, high: Floats, observed: Observed) -> np.ndarray:
        high = np.minimum(high, observed.known.get("trials", self.family.support.upper))
        return np.broadcast_to((low >= high) | self.family.support.wholly_above(high), len(observed))
