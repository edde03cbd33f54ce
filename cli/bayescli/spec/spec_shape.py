"""The top-level keys of a spec. Reading, `extends` and the JSON Schema all follow this one description."""

from typing import Any, get_args

from bayescli import limits
from bayescli.errors import Place, UserError
from bayescli.spec.containers import Key, Named, Record, Several, Then
from bayescli.spec.dataset_shape import DATASET
from bayescli.spec.newdata_shape import NEWDATA
from bayescli.spec.question_shape import INTERVAL, PLOTS, QUANTILES, QUESTIONS
from bayescli.spec.records import EngineName, PriorSpec, Report, Sampling
from bayescli.spec.scalars import Choice, FilePath, Number, Probability, Text, Verbatim, Whole


def _ordered_bounds(place: Place, **prior: Any) -> dict[str, Any]:
    if "lower" in prior and "upper" in prior and prior["lower"] >= prior["upper"]:
        raise UserError(place, "`lower` is not below `upper`", "To fix a parameter, use constant().")
    return prior


_PRIOR = Record(
    _ordered_bounds,
    {
        "prior": Key(Text("a prior"), "A distribution, such as normal(0, 1).", required=True),
        "lower": Key(Number(), "The parameter's least value."),
        "upper": Key(Number(), "The parameter's greatest value."),
    },
    short="prior",
)
_PRIORS = Then(Named(_PRIOR), lambda priors, _: tuple(PriorSpec(key, **p) for key, p in priors.items()))

_SAMPLING = Record(
    lambda _, **fields: Sampling(**fields),
    {
        "seed": Key(Whole(0, limits.SEED), "The seed of every random choice."),
        "chains": Key(Whole(1, limits.CHAINS), "How many chains to run."),
        "draws": Key(Whole(limits.LEAST_DRAWS, limits.DRAWS), "The draws kept from each chain."),
        "warmup": Key(Whole(1, limits.DRAWS), "The warm-up iterations of each chain; automatic by default."),
        "adapt_delta": Key(Probability(), "The target acceptance rate; automatic by default."),
        "max_treedepth": Key(Whole(1, limits.TREEDEPTH), "The depth limit of NUTS; automatic by default."),
        "engine": Key(Choice(*get_args(EngineName)), "Which Stan runs the program."),
    },
)

_REPORT = Record(
    lambda _, **fields: Report(**fields),
    {
        "interval": INTERVAL,
        "kind": Key(Choice("central", "hdi"), "Equal tails, or highest density."),
        "quantiles": Key(QUANTILES, "The quantiles to report."),
        "image": Key(Choice("png", "svg", "pdf"), "The file type of plots."),
    },
)

SPEC = Record(
    lambda _, **fields: fields,
    {
        "dataset": Key(DATASET, "The path of a data file, or a mapping of steps.", required=True),
        "formula": Key(
            Several(Text("a formula"), may_be_empty=False),
            "The model, such as y ~ x, or a list of formulas.",
            required=True,
            field="formulas",
        ),
        "extends": Key(FilePath(), "Another spec to start from."),
        "title": Key(Verbatim(), "The heading of the report."),
        "family": Key(Text("a family"), "The outcome's distribution, and its link: bernoulli(probit)."),
        "priors": Key(_PRIORS, "Priors, by parameter, term, class or predictor."),
        "newdata": Key(NEWDATA, "Named tables of cases to ask about."),
        "questions": Key(QUESTIONS, "Named expressions to answer from the fit."),
        "plots": Key(PLOTS, "Named pictures of the data."),
        "sampling": Key(_SAMPLING, "How the sampler runs."),
        "report": Key(_REPORT, "How results are summarised."),
    },
)
