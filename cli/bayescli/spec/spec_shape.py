"""The keys of a spec. Reading, `extends` and the JSON Schema all follow this one description."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

from bayescli import limits
from bayescli.errors import Located, Place, UserError
from bayescli.spec.containers import Key, by_name, record, several, then
from bayescli.spec.records import (
    Checks,
    EngineName,
    MatrixSpec,
    OutcomeSpec,
    PlotKind,
    PlotSpec,
    PriorSpec,
    QuestionSpec,
    Report,
    Sampling,
)
from bayescli.spec.scalars import (
    FILE_PATH,
    FLAG,
    NUMBER,
    PROBABILITY,
    VERBATIM,
    Shape,
    choice,
    located,
    mismatch,
    whole,
)
from bayescli.spec.table_shapes import COLUMN, DATASET, EXPRESSION, NEWDATA, SOURCE, SOURCE_KEYS
from bayescli.spec.tables import Source
from bayescli.spec.tree import Node

_QUANTILES = then(several(PROBABILITY), lambda probabilities, _: tuple(sorted(set(probabilities))))
_INTERVAL = Key(PROBABILITY, "The probability inside a reported interval.")

_TITLES = {
    "title": Key(VERBATIM, "The heading."),
    "subtitle": Key(VERBATIM, "A line under the heading."),
}


def _inches(least: int, most: int) -> Shape:
    def within(size: float, node: Node) -> float:
        if not least <= size <= most:
            raise mismatch(node, f"a size in inches, from {least} to {most}")
        return size

    return replace(then(NUMBER, within), schema={"type": "number", "minimum": least, "maximum": most})


def _low_and_high(ends: tuple[float, ...], node: Node) -> tuple[float, ...]:
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise UserError(node.place, "these are no limits", "Give the low end, then the high: [0, 100].")
    return ends


def _order(node: Node) -> str | None:
    with suppress(UserError):
        return "descending" if FLAG.read(node) else None
    return choice("ascending", "descending", "true", "false").read(node)


_PLOT = record(
    PlotSpec,
    {
        "kind": Key(choice(*get_args(PlotKind)), "The kind of picture."),
        "x": Key(COLUMN, "The column along the horizontal axis."),
        "y": Key(COLUMN, "The column along the vertical axis."),
        "color": Key(COLUMN, "The column whose values get a colour each."),
        "facet": Key(COLUMN, "The column whose values get a panel each."),
        "lines": Key(whole(0, limits.PLOT_LINES), "How many single draws to show."),
        "points": Key(FLAG, "Whether to show the data."),
        "bins": Key(whole(1, limits.PLOT_BINS), "How many binned means of the data to show."),
        "split": Key(NUMBER, "Shades a distribution on either side of this value."),
        "scale": Key(choice("linear", "log"), "The scale of the axis that shows the values."),
        "sort": Key(
            Shape(_order, {"enum": ["ascending", "descending", True, False]}),
            "Orders the labels by their values.",
        ),
        "limits": Key(then(several(NUMBER), _low_and_high), "The ends of the axis that shows the values."),
        "xlabel": Key(VERBATIM, "The label of the horizontal axis."),
        "ylabel": Key(VERBATIM, "The label of the vertical axis."),
        "width": Key(_inches(3, 20), "The picture's width, in inches."),
        "height": Key(_inches(2, 30), "The picture's height, in inches."),
        **_TITLES,
    },
    short="kind",
)

_QUESTION = record(
    lambda _, **fields: fields,
    {
        "ask": Key(EXPRESSION, "The expression to answer.", required=True),
        "quantiles": Key(_QUANTILES, "Quantiles to report for this question."),
        "interval": _INTERVAL,
        **_TITLES,
        "label": Key(VERBATIM, "The name of the quantity, for its axis."),
        "format": Key(choice("dollar", "percent"), "How its numbers are written."),
        "lead": Key(FLAG, "Whether it heads the report."),
        "hide": Key(FLAG, "Whether it is only a step towards other answers, and is shown nowhere."),
        "estimate": Key(choice("mean", "median"), "The figure that stands for it."),
        "plot": Key(_PLOT, "Its picture: a kind, or a mapping."),
    },
    short="ask",
)


def _distinct_as_files(named: dict[Located, Any], _: Node) -> dict[Located, Any]:
    seen: dict[str, Located] = {}
    for name in named:
        if (first := seen.setdefault(name.text.casefold(), name)) is not name:
            problem = f'this name differs from "{first.text}" only in case'
            remedy = "Rename one: on many disks their pictures would be one file."
            raise UserError(name.place, problem, remedy)
    return named


_QUESTIONS = then(
    then(by_name(_QUESTION), _distinct_as_files),
    lambda questions, _: tuple(QuestionSpec(name, **fields) for name, fields in questions.items()),
)
_PLOTS = then(
    then(by_name(_PLOT), _distinct_as_files),
    lambda plots, _: {name.text: plot for name, plot in plots.items()},
)


def _ordered_bounds(place: Place, **prior: Any) -> dict[str, Any]:
    if "lower" in prior and "upper" in prior and prior["lower"] >= prior["upper"]:
        raise UserError(place, "`lower` is not below `upper`", "To fix a parameter, use constant().")
    return prior


_PRIOR = record(
    _ordered_bounds,
    {
        "prior": Key(located("a prior"), "A distribution, such as normal(0, 1).", required=True),
        "lower": Key(NUMBER, "The parameter's least value."),
        "upper": Key(NUMBER, "The parameter's greatest value."),
    },
    short="prior",
)
_PRIORS = then(by_name(_PRIOR), lambda priors, _: tuple(PriorSpec(key, **p) for key, p in priors.items()))

_SAMPLING = record(
    lambda _, **fields: Sampling(**fields),
    {
        "seed": Key(whole(0, limits.SEED), "The seed of every random choice."),
        "chains": Key(whole(1, limits.CHAINS), "How many chains to run."),
        "draws": Key(whole(limits.LEAST_DRAWS, limits.DRAWS), "The draws kept from each chain."),
        "warmup": Key(whole(1, limits.DRAWS), "The warm-up iterations of each chain; automatic by default."),
        "adapt_delta": Key(PROBABILITY, "The target acceptance rate; automatic by default."),
        "max_treedepth": Key(whole(1, limits.TREEDEPTH), "The depth limit of NUTS; automatic by default."),
        "engine": Key(choice(*get_args(EngineName)), "Which Stan runs the program."),
        "method": Key(
            then(choice("auto", "nuts"), lambda name, _: None if name == "auto" else name),
            "With auto, a large job may be given to a quicker sampler that is just as exact.",
        ),
    },
)


def _around_zero(ends: tuple[float, ...], node: Node) -> tuple[float, ...]:
    if len(ends := (-ends[0], ends[0]) if len(ends) == 1 else ends) != 2 or ends[0] >= ends[1]:
        raise UserError(node.place, "this is no region", "Give its ends, as in [-0.1, 0.1], or just 0.1.")
    return ends


_CHECKS = record(
    lambda _, **fields: Checks(**fields),
    {"time": Key(COLUMN, "The column of times along which to check the residuals.")},
)

_REPORT = record(
    lambda _, **fields: Report(**fields),
    {
        "interval": _INTERVAL,
        "kind": Key(choice("central", "hdi"), "Equal tails, or highest density."),
        "quantiles": Key(_QUANTILES, "The quantiles to report."),
        "image": Key(choice("png", "svg", "pdf"), "The file type of plots."),
        "exponentiate": Key(FLAG, "Whether the results table gives odds, rate or hazard ratios."),
        "rope": Key(then(several(NUMBER), _around_zero), "The effects that are too small to matter."),
        "summary": Key(VERBATIM, "Your own paragraph, for the top of the report."),
    },
)

_FORMULA = Key(
    several(located("a formula"), may_be_empty=False),
    "The model, such as y ~ x, or a list of formulas.",
    field="formulas",
)
_FAMILY = Key(located("a family"), "The outcome's distribution, and its link: bernoulli(probit).")
_OUTCOME = record(
    lambda _, **fields: OutcomeSpec(**fields),
    {"formula": replace(_FORMULA, required=True), "family": _FAMILY},
    short="formula",
)


def _with_outcomes(
    place: Place, formulas: tuple[Located, ...] = (), family: Located | None = None, **fields: Any
) -> dict[str, Any]:
    if "outcomes" not in fields:
        if not formulas:
            raise UserError(place, 'the key "formula" is missing', f"Add it. {_FORMULA.description}")
        return fields | {"outcomes": (OutcomeSpec(formulas, family),)}
    if beside := formulas[0] if formulas else family:
        problem = f'"{"formula" if formulas else "family"}" and "outcomes" cannot both be given'
        raise UserError(beside.place, problem, "Give each outcome its own, under outcomes.")
    return fields


def _matrix(place: Place, pairs: Source | None = None, **reading: Any) -> MatrixSpec:
    return MatrixSpec(replace(pairs, **reading), True) if pairs else MatrixSpec(Source(place, **reading))


_MATRIX = record(
    _matrix,
    {**SOURCE_KEYS, "pairs": Key(SOURCE, "A file with a row for each pair of neighbours.")},
    short="path",
    one_of=("path", "url", "pairs"),
)

_KEYS = {
    "dataset": Key(DATASET, "The path of a data file, or a mapping of steps.", required=True),
    "formula": replace(_FORMULA, displaces=("outcomes", "rescor")),
    "extends": Key(FILE_PATH, "Another spec to start from."),
    "title": Key(VERBATIM, "The heading of the report."),
    "family": _FAMILY,
    "outcomes": Key(
        several(_OUTCOME, may_be_empty=False),
        "Several outcomes, each with its formula and family.",
        displaces=("formula", "family"),
    ),
    "rescor": Key(FLAG, "Whether the outcomes' residuals are correlated."),
    "matrices": Key(by_name(_MATRIX), "Named square tables: covariances for gr(), neighbours for car()."),
    "priors": Key(_PRIORS, "Priors, by parameter, term, class or predictor."),
    "newdata": Key(NEWDATA, "Named tables of cases to ask about."),
    "questions": Key(_QUESTIONS, "Named expressions to answer from the fit."),
    "plots": Key(_PLOTS, "Named pictures of the data."),
    "sampling": Key(_SAMPLING, "How the sampler runs."),
    "report": Key(_REPORT, "How results are summarised."),
    "checks": Key(_CHECKS, "How the model is checked against its data."),
}
SPEC = record(_with_outcomes, _KEYS)


def json_schema() -> dict[str, Any]:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "bayescli spec",
        **SPEC.schema,
        "anyOf": [
            {"required": keys} for keys in (["dataset", "formula"], ["dataset", "outcomes"], ["extends"])
        ],
    }
