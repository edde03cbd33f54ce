"""The keys of `questions` and `plots`."""

from typing import Any, get_args

from bayescli import limits
from bayescli.errors import Located, UserError
from bayescli.spec.containers import Key, Named, Record, Several, Then
from bayescli.spec.dataset_shape import COLUMN, EXPRESSION
from bayescli.spec.records import PlotKind, PlotSpec, QuestionSpec
from bayescli.spec.scalars import Choice, Flag, Number, Probability, Verbatim, Whole
from bayescli.spec.tree import Node

QUANTILES = Then(Several(Probability()), lambda probabilities, _: tuple(sorted(set(probabilities))))
INTERVAL = Key(Probability(), "The probability inside a reported interval.")

_TITLES = {
    "title": Key(Verbatim(), "The heading."),
    "subtitle": Key(Verbatim(), "A line under the heading."),
}

_PLOT = Record(
    PlotSpec,
    {
        "kind": Key(Choice(*get_args(PlotKind)), "The kind of picture."),
        "x": Key(COLUMN, "The column along the horizontal axis."),
        "y": Key(COLUMN, "The column along the vertical axis."),
        "color": Key(COLUMN, "The column whose values get a colour each."),
        "facet": Key(COLUMN, "The column whose values get a panel each."),
        "lines": Key(Whole(0, limits.PLOT_LINES), "How many single draws to show."),
        "points": Key(Flag(), "Whether to show the data."),
        "bins": Key(Whole(1, limits.PLOT_BINS), "How many binned means of the data to show."),
        "split": Key(Number(), "Shades a distribution on either side of this value."),
        **_TITLES,
    },
    short="kind",
)

_QUESTION = Record(
    lambda _, **fields: fields,
    {
        "ask": Key(EXPRESSION, "The expression to answer.", required=True),
        "quantiles": Key(QUANTILES, "Quantiles to report for this question."),
        "interval": INTERVAL,
        **_TITLES,
        "label": Key(Verbatim(), "The name of the quantity, for its axis."),
        "format": Key(Choice("dollar", "percent"), "How its numbers are written."),
        "plot": Key(_PLOT, "Its picture: a kind, or a mapping."),
    },
    short="ask",
)


def _distinct_as_files(named: dict[Located, Any], _: Node) -> dict[Located, Any]:
    seen: dict[str, Located] = {}
    for name in named:
        if (first := seen.setdefault(name.text.casefold(), name)) is not name:
            problem = f'this name differs from "{first.text}" only in case'
            raise UserError(
                name.place, problem, "Rename one: on many disks their pictures would be one file."
            )
    return named


QUESTIONS = Then(
    Then(Named(_QUESTION), _distinct_as_files),
    lambda questions, _: tuple(QuestionSpec(name, **fields) for name, fields in questions.items()),
)
PLOTS = Then(
    Then(Named(_PLOT), _distinct_as_files), lambda plots, _: {name.text: plot for name, plot in plots.items()}
)
