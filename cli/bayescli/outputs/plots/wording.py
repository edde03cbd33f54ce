"""What a question asks, in words."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayescli.analysis.results import Answer
from bayescli.immutable import immutable
from bayescli.language.nodes import Binary, Call, Constant, Member, Name, Node, Parenthesised, Sum
from bayescli.language.parser import parse
from bayescli.model.outcome import Outcome
from bayescli.spec.records import QuestionSpec

_COMPARISONS = {">": "above", ">=": "at least", "<": "below", "<=": "at most", "==": "equal to"}
_STATISTICS = {"mean": "average", "sum": "total", "median": "median", "min": "lowest", "max": "highest"}
_AXES = {
    "hazard": "Hazard",
    "rmst": "Mean time survived",
    "icc": "Share of the variance",
    "loss": "Shortfall",
}
_LONGEST = 130


class _NoWordsError(Exception):
    pass


@immutable
class Wording:
    """`subject` is what the outcome's mean is of, and `earlier` has the spec's other questions.

    `shared` has the labels that all the answer's rows share, such as a lone contrast's `B - A`.
    """

    outcome: str
    subject: str
    is_probability: bool
    earlier: Mapping[str, Node]
    shared: Mapping[str, str]
    is_time: bool = False

    def of(self, question: QuestionSpec) -> str | None:
        """None if only the expression itself can say it."""
        try:
            words = self._without(question.name.text)._words(parse(question.ask))
        except (_NoWordsError, IndexError):
            return None
        return words[:1].upper() + words[1:] if len(words) <= _LONGEST else None

    def _without(self, name: str) -> "Wording":
        return replace(self, earlier={other: node for other, node in self.earlier.items() if other != name})

    def _words(self, node: Node) -> str:
        match node:
            case Parenthesised():
                return self._words(node.inner)
            case Name() if node.name in self.earlier:
                return self._without(node.name)._words(self.earlier[node.name])
            case Sum(parts=(("+", Constant(value=1)), ("-", Call(function="cdf") as call))):
                about, limit = self._about(call), call.positional[1]
                if about.is_time:
                    return f"probability of surviving beyond {about._time(limit)}"
                return f"probability that {about.outcome} exceeds {about._limit(limit)}"
            case Sum(parts=(("+", left), ("-", right))):
                return self._pair(left, "minus", right)
            case Binary(operator="/"):
                return self._pair(node.left, "relative to", node.right)
            case Binary(right=Constant()) if node.operator in _COMPARISONS:
                side = _COMPARISONS[node.operator]
                return f"probability that the {self._term(node.left)} is {side} {_unquoted(node.right)}"
            case Call():
                return self._about(node)._call(node)
        raise _NoWordsError

    def _term(self, node: Node) -> str:
        """An earlier question goes by its name."""
        return _plain(node) if isinstance(node, Name) else self._words(node)

    def _about(self, call: Call) -> "Wording":
        named = dict(call.named).get("outcome")
        is_other = named is not None and _unquoted(named) != self.outcome
        return self._of_outcome(_unquoted(named)) if named and is_other else self

    def _of_outcome(self, name: str) -> "Wording":
        return replace(self, outcome=name, subject=name, is_probability=False, is_time=False)

    def _limit(self, node: Node) -> str:
        if isinstance(node, Constant):
            return _unquoted(node)
        is_other = isinstance(node, Member) and node.column.name != self.outcome
        return "each value" + (f" of {_plain(node)}" if is_other else "")

    def _time(self, node: Node) -> str:
        return f"{self.outcome} = {_unquoted(node)}" if isinstance(node, Constant) else "each time"

    def _sides(self, column: Node) -> str:
        sides = self.shared.get(_unquoted(column))
        return f"for {_plain(column)} {sides}" if sides else f"between labels of {_plain(column)}"

    def _pair(self, left: Node, relation: str, right: Node) -> str:
        if isinstance(left, Name) and isinstance(right, Name):
            return f"{_plain(left)} {relation} {_plain(right)}"
        if (words := self._words(left)) != self._words(right) or _table(left) == _table(right):
            raise _NoWordsError
        return f"{words}: {_table(left)} {relation} {_table(right)}"

    def _call(self, call: Call) -> str:
        given, named = call.positional, dict(call.named)
        by = f", by {_plain(named['by'])}" if "by" in named else ""
        extreme = "lowest" if is_true(named.get("lowest")) else "highest"
        match call.function:
            case "expected":
                return self._mean(given[1] if len(given) > 1 else named.get("category"), "scores" in named)
            case "means":
                columns = " and ".join(map(_plain, given))
                return f"{self._mean(named.get('category'), 'scores' in named)}, for each {columns}"
            case "predicted":
                return f"predicted {self.outcome}"
            case "linear":
                return f"linear predictor of {self.outcome}"
            case "parameter":
                return f"the model's {_plain(given[1])}"
            case "slope" if len(given) == 2 and named.keys() <= {"outcome"}:
                return f"change in {self._mean(None, False)} for one unit of {_plain(given[1])}"
            case "cdf":
                return f"probability that {self.outcome} is at most {self._limit(given[1])}"
            case "hazard":
                return f"hazard at {self._time(given[1])}"
            case "rmst":
                return f"mean time survived up to {self._time(given[1])}"
            case "membership":
                return "probability of belonging to " + (
                    f"component {_plain(given[1])}" if given[1:] else "each component"
                )
            case "icc":
                return "share of the variance that lies between groups"
            case "contrast":
                of = "ratio of" if is_true(named.get("ratio")) else "difference in"
                return f"{of} {self._compared(given[0])}, {self._sides(given[1])}"
            case "c" if len(given) > 1 and all(isinstance(each, Name) for each in given):
                return " and ".join(map(_plain, given))
            case "best":
                return f"probability of having the {extreme} {self._compared(given[0])}{by}"
            case "loss":
                return f"shortfall from the {extreme} {self._compared(given[0])}{by}"
            case function if function in _STATISTICS and len(given) == 1:
                term = self._term(given[0])
                is_said = function == "mean" and isinstance(given[0], Call) and term.startswith("mean ")
                return f"{_STATISTICS[function]} " * (not is_said) + term + by
        raise _NoWordsError

    def _mean(self, category: Node | None, is_score: bool) -> str:
        if category:
            listed = category.positional if isinstance(category, Call) else (category,)
            return f"probability that {self.outcome} is {' or '.join(map(_plain, listed))}"
        if is_score:
            return f"expected score of {self.outcome}"
        return f"probability of {self.subject}" if self.is_probability else f"expected {self.subject}"

    def _compared(self, node: Node) -> str:
        """What the rows that are compared are of, without the labels that tell them apart."""
        if isinstance(node, Name) and node.name in self.earlier:
            return self._without(node.name)._compared(self.earlier[node.name])
        if isinstance(node, Call) and node.function == "contrast":
            kind = "ratio" if is_true(dict(node.named).get("ratio")) else "difference"
            return f"{kind} {self._sides(node.positional[1])}"
        return self._words(node).partition(", for each ")[0].partition(", by ")[0]


def in_words(
    answer: Answer,
    outcome: Outcome,
    is_binary: bool,
    questions: Sequence[QuestionSpec],
    is_time: bool = False,
) -> str | None:
    """`questions` are the spec's, which this one may use by name."""
    earlier = {each.name.text: parse(each.ask) for each in questions}
    same = {name: own for name, own in answer.labels.items() if not np.ptp(own.numbers)}
    shared = {name: own.take([0]).texts()[0] or "" for name, own in same.items()}
    wording = Wording(
        outcome.name, outcome.subject, is_binary or bool(outcome.labels), earlier, shared, is_time
    )
    return wording.of(answer.question)


def axis_words(question: QuestionSpec) -> str | None:
    """A label for the axis, where the function that is asked for has a name for its value."""
    if not isinstance(root := parse(question.ask), Call):
        return None
    if root.function == "contrast":
        return "Ratio" if is_true(dict(root.named).get("ratio")) else "Difference"
    return _AXES.get(root.function)


def _unquoted(node: Node) -> str:
    return node.text.strip("\"'")


def _plain(node: Node) -> str:
    if isinstance(node, Member):
        node = node.column
    if not isinstance(node, Name | Constant):
        raise _NoWordsError
    return _unquoted(node).replace("_", " ")


def _table(node: Node) -> str:
    """The first that it asks about."""
    return _plain(next((part for part in node.walk() if isinstance(part, Name)), node))


def is_true(node: Node | None) -> bool:
    return isinstance(node, Constant) and node.value is True
