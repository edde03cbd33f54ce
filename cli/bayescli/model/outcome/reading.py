"""Reading an outcome and its wrappers from a table's rows, and refusing rows that make no sense."""

import numpy as np

from bayescli.errors import UserError, row_listing
from bayescli.families.base import Family
from bayescli.immutable import immutable
from bayescli.language.columns import Columns, ColumnScope, known_labels
from bayescli.language.nodes import Node
from bayescli.language.values import Floats, number_text
from bayescli.limits import LARGEST_COUNT
from bayescli.model.outcome.distribution import censored_intervals, truncation
from bayescli.model.outcome.observed import CENSORING, INTERVAL, Observed
from bayescli.model.outcome.syntax import LeftSide
from bayescli.model.outcome.transform import Transform

_CONDITIONS = ("trials", "se", "lb", "ub", "item")


@immutable
class RowFaults:
    family: Family
    left: LeftSide
    table: Columns

    def refuse(
        self, wrong: np.ndarray, node: Node, problem: str, remedy: str, shown: Floats | None = None
    ) -> None:
        if not wrong.any():
            return
        rows = self.table.row_names(wrong)
        where = f"{row_listing(rows)} of {self.table.name}"
        first = np.nan if shown is None else shown[wrong][0]
        example = "" if np.isnan(first) else f" (row {rows[0]} has {number_text(first)})"
        raise UserError(node.place, f"{node.text} {problem} in {where}{example}", remedy).in_rows(wrong)

    def check(self, observed: Observed) -> None:
        remedy = "Filter those rows out, or model the outcome on another scale."
        undefined = ~np.isfinite(observed.modelled)
        self.refuse(undefined, self.left.response, "is undefined or infinite", remedy, observed.y)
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
            first = self.family.follow_up[0]
            problem = f"starts before the earliest entry that was fitted, {number_text(first)},"
            early = np.asarray(observed.known.get("lb", np.inf) < first)
            self.refuse(early, call, problem, "No row was at risk then. Start at that time or later.")

    def _check_range(self, observed: Observed) -> None:
        family, y, node, known = self.family, observed.modelled, self.left.response, observed.known
        at_censored_end = observed.censored & np.isin(y, family.bounds)
        remedy = (
            f"The {family.name} family takes {family.support.description}. Choose another, or mend the rows."
        )
        self.refuse(~family.support.holds(y) & ~at_censored_end, node, "is out of range", remedy, y)
        remedy = "Give every item the same categories, as in thres(4, gr = item) for five."
        self.refuse(family.excludes(y, known), node, "is not among its item's categories", remedy)
        if family.discrete:
            remedy = "Model counts this large with the gamma or lognormal family."
            self.refuse(y > LARGEST_COUNT, node, f"passes the limit of {LARGEST_COUNT:,}", remedy, y)
        remedy = f"Give the number of trials: {node.text} | trials(n), where n is at least {node.text}."
        self.refuse(y > known.get("trials", np.inf), node, "is more than the trials", remedy, y)
        outside = ((y < known.get("lb", -np.inf)) | (y > known.get("ub", np.inf))) & ~observed.gaps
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


@immutable
class OutcomeReader:
    family: Family
    left: LeftSide
    scope: ColumnScope

    @property
    def faults(self) -> RowFaults:
        return RowFaults(self.family, self.left, self.scope.table)

    @np.errstate(all="ignore")
    def observed(self, raw: Node, transform: Transform, labels: tuple[str, ...]) -> Observed:
        y = known_labels(self.scope.column(raw), labels, raw).numbers if labels else self.scope.numbers(raw)
        known = {name: self._known(name) for name in (*_CONDITIONS, "weights") if self._has(name)}
        if self.left.gaps:
            y, known["gaps"] = self._with_stand_ins(y, raw), 1.0 * np.isnan(y)
        observed = Observed(y, transform.forward(y), known | self._censoring())
        self.faults.check(observed)
        return observed

    def _with_stand_ins(self, y: Floats, raw: Node) -> Floats:
        """A gap holds a middling outcome, so that no arithmetic on the rows meets a NaN."""
        if self.family.discrete or self.family.categories or self.family.follow_up[1] < np.inf:
            problem = f"mi() does not go with the {self.family.name} family"
            remedy = "It is for continuous outcomes. Take it out, and drop those rows or set missing: impute."
            raise UserError(self.left.written.place, problem, remedy)
        if not (seen := y[~np.isnan(y)]).size:
            raise UserError(raw.place, f"{raw.text} is missing in every row used", "Widen the filter.")
        return np.where(np.isnan(y), np.sort(seen)[len(seen) // 2], y)

    def conditions(self) -> Observed:
        known, absent = {}, {}
        for name in filter(self._has, _CONDITIONS):
            try:
                total = self.left.stated_total if name == "trials" else None
                known[name] = self._counts(total) if total else self._known(name)
            except UserError as error:
                absent[name] = error
        nothing = np.full(len(self.scope.table), np.nan)
        self.faults.check_bounds(conditions := Observed(nothing, nothing, known, absent))
        return conditions

    def weights(self) -> Floats | None:
        return self._known("weights") if self._has("weights") else None

    def _has(self, name: str) -> bool:
        return name in self.left.arguments or (name == "trials" and name in self.family.wrappers)

    def _known(self, name: str) -> Floats:
        if name == "trials":
            return self._trials()
        node, refuse = self.left.arguments[name], self.faults.refuse
        if name == "item":
            places = known_labels(self.scope.column(node), self.family.items, node).numbers
            refuse(np.isnan(places), node, "is missing", "Give every row its item.")
            return places
        x = self.scope.numbers(node)
        if name == "weights":
            refuse(
                ~(np.isfinite(x) & (x >= 0)), node, "is not a weight", "Use finite weights of 0 or more.", x
            )
        elif name == "se":
            allowed = np.isfinite(x) & (x >= 0 if self.left.keeps_sigma else x > 0)
            refuse(~allowed, node, "is not a standard error", "Use finite numbers above 0.", x)
        else:
            refuse(np.isnan(x), node, "is missing", "Give every row a bound; Inf is no bound.")
        return x

    def _trials(self) -> Floats:
        arguments = self.left.arguments
        nodes = [self.left.response, arguments["failures"]] if "failures" in arguments else []
        nodes += [arguments["trials"]] if "trials" in arguments else []
        return np.sum(list(map(self._counts, nodes)), axis=0) if nodes else np.ones(len(self.scope.table))

    def _counts(self, node: Node) -> Floats:
        x = self.scope.numbers(node)
        whole = (x >= 0) & (x <= LARGEST_COUNT) & (x == np.floor(x))
        self.faults.refuse(~whole, node, "is not a count", f"Use whole numbers, 0 to {LARGEST_COUNT:,}.", x)
        return x

    def _censoring(self) -> dict[str, Floats]:
        if (node := self.left.arguments.get("censoring")) is None:
            return {}
        codes = self._censoring_codes(node)
        if (upper_end := self.left.arguments.get("y2")) is None:
            remedy = f"Give the intervals' upper ends, as in cens({node.text}, upper)."
            remedy += f" If 1 is censored and 2 an event, write cens({node.text} == 1)."
            self.faults.refuse(codes == INTERVAL, node, "means an interval", remedy)
            return {"censoring": codes}
        ends = np.where(codes == INTERVAL, self.scope.numbers(upper_end), np.inf)
        self.faults.refuse(np.isnan(ends), upper_end, "is missing", "Give each interval its upper end.")
        return {"censoring": codes, "y2": ends}

    def _censoring_codes(self, node: Node) -> Floats:
        value = self.scope.column(node)
        codes = value.numbers
        if value.kind == "label":
            meanings = CENSORING | {str(code): code for code in CENSORING.values()}
            codes = np.array([*(meanings.get(level.lower(), np.nan) for level in value.levels), np.nan])[
                value.codes
            ]
        remedy = 'Use 0 or "none", 1 or "right", -1 or "left", and 2 or "interval".'
        self.faults.refuse(
            ~np.isin(codes, list(CENSORING.values())), node, "is not a kind of censoring", remedy
        )
        return codes
