"""The spec of one segment: the whole one, with its rows and its cases narrowed to that label."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from bayescli.dataset.newdata import build_cases
from bayescli.dataset.segments import Segment, Split
from bayescli.errors import UserError
from bayescli.immutable import immutable
from bayescli.language.nodes import Call, Name
from bayescli.language.parser import parse
from bayescli.outputs.text import printable
from bayescli.spec.records import Spec
from bayescli.spec.tables import DatasetSpec


@immutable
class SegmentSpecs:
    """`covered` has, for each table of cases that holds the column, the labels that it has rows for."""

    whole: Spec
    column: str
    covered: Mapping[str, set[str | None]]

    @classmethod
    def of(cls, spec: Spec, split: Split) -> "SegmentSpecs":
        _refuse_as_a_term(spec, split.column)
        for table in spec.newdata.values():
            for key in (key for key in (*table.set, *table.cross) if key.text == split.column):
                problem = f'"{key.text}" cannot be changed, as each of its labels has a fit of its own'
                remedy = "Remove it: each segment answers for itself. To contrast them, fit one model."
                raise UserError(key.place, problem, remedy)
        covered = {}
        for name, cases in build_cases(spec.newdata, split.whole, split.whole.table).items():
            start = cases.lineage.start
            if name in spec.newdata and split.column in start:
                column = start.column(split.column, cases.place)
                covered[name] = set(column.take(cases.lineage.rows).texts())
        return cls(spec, split.column, covered)

    def spec_of(self, segment: Segment, dataset: DatasetSpec) -> Spec:
        """A case that names its segment is answered by that one alone."""
        spec, unanswered = self.whole, self.unanswered(segment)
        newdata = {
            name: replace(table, filters=(*table.filters, segment.condition))
            if name in self.covered and not table.origin
            else table
            for name, table in spec.newdata.items()
            if name not in unanswered
        }
        return replace(
            spec,
            dataset=dataset,
            newdata=newdata,
            questions=tuple(each for each in spec.questions if each.name.text not in unanswered),
            title=f"{spec.title or spec.name}, for {self.column} = {segment.label}",
            merged=f"{spec.merged}# With --by, the segment {printable(segment.condition.text)}\n",
        )

    def unanswered(self, segment: Segment) -> set[str]:
        """The tables that have no row for it, and the questions that need them."""
        empty = (name for name, labels in self.covered.items() if segment.label not in labels)
        return with_dependent_questions(empty, self.whole)


def with_dependent_questions(names: Iterable[str], spec: Spec) -> set[str]:
    """These tables, parameters or questions, and the questions that use any of them, however indirectly."""
    found = set(names)
    uses = {
        question.name.text: {
            node.name if isinstance(node, Name) else node.text for node in parse(question.ask).walk()
        }
        for question in (spec.questions if found else ())
    }
    while more := {name for name, used in uses.items() if used & found} - found:
        found |= more
    return found


def _refuse_as_a_term(spec: Spec, column: str) -> None:
    """Inside a function it may do no harm, as in lag(x, time = day, by = store)."""
    waiting = [parse(formula) for formula in spec.formulas]
    while waiting:
        node = waiting.pop()
        if isinstance(node, Name) and node.name == column:
            problem = f'with --by, "{column}" is the same in all the rows of a fit'
            raise UserError(node.place, problem, "Take it out of the formula, or fit without --by.")
        waiting += () if isinstance(node, Call) else node.children
