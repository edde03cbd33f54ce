"""A spec to its power: truths, a study of each size from each truth, and the spec's analysis of each."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bayescli import limits
from bayescli.analysis.power.design import Design, design_of
from bayescli.analysis.power.outcomes import as_followed, refuse_unsimulable, with_outcomes
from bayescli.analysis.power.records import Power, Request, Size, Study
from bayescli.analysis.power.truths import read_assumptions, refuse_default_priors, truths_of
from bayescli.analysis.questions import answer_questions
from bayescli.dataset.loading import Dataset
from bayescli.dataset.table import Table
from bayescli.errors import Located, Place, UserError, counted, listing
from bayescli.fitting.marginal_likelihood.estimate import priors_as_stated
from bayescli.fitting.sampling import fit_model
from bayescli.immutable import immutable
from bayescli.language.nodes import Node
from bayescli.language.parser import parse
from bayescli.model.fitted import Fitted, Posterior
from bayescli.model.model import Model
from bayescli.model.prediction.scenario import DrawSource
from bayescli.outputs.power import power_csv
from bayescli.progress import listening
from bayescli.randomness import stream
from bayescli.slicing import evenly_spaced
from bayescli.spec.records import QuestionSpec, Spec
from bayescli.workflow.calibrate import collect_simulations, prior_draws
from bayescli.workflow.compare.fits import start_whole
from bayescli.workflow.pool import Pool
from bayescli.workflow.prepare import Prepared, prepare
from bayescli.workflow.stored.folder import picture_files
from bayescli.workflow.template import prepare_template

_SUCCESS, _ROWS = Place(key="--success"), Place(key="--rows")


@immutable(eq=False)
class Plan:
    """What all the studies share. The last question of `spec` is the claim."""

    spec: Spec
    dataset: Dataset
    design: Design
    follow_up: float | None


def estimate_power(written: Spec, request: Request, out: Path, pool: Pool) -> Power:
    spec = _with_only_the_claim(written, request.success)
    pattern = prepare(spec) if request.from_fit else prepare_template(spec)
    refuse_unsimulable(pattern.model, pattern.dataset, request.follow_up)
    notes = _notes_on_constants(spec, pattern.model)
    has_gaps = any(each.gaps.any() for each in pattern.model.rows.outcomes)
    if has_gaps or pattern.completion.dropped or pattern.completion.imputed:
        notes.append(
            "The dataset has missing values, and the studies have none. Allow for them in your plan."
        )
    analysis = as_followed(spec, pattern.model, request.follow_up)
    plan = Plan(analysis, pattern.dataset, design_of(pattern.model, request.grow), request.follow_up)
    counts = _unit_counts(plan.design, request.sizes)
    _refuse_uncopyable(plan)
    fits = _truths(pattern, written, request, out, pool)
    holds = _probability(spec, pattern.dataset, fits)
    places = evenly_spaced(request.simulations, min(fit.posterior.draws for fit in fits)).tolist()
    truths = [_one_draw(fits[n % len(fits)], place) for n, place in enumerate(places)]
    tasks = [
        [pool.start(run_study, plan, *truth, units, n, pool.threads) for n, truth in enumerate(truths)]
        for units in counts
    ]
    sizes, notes = [], [*plan.design.notes(), *notes]
    notes += [f"The truths may not be right. {each.finding}" for fit in fits for each in fit.problems]
    for units, own in zip(counts, tasks, strict=True):
        size, failures = _size(plan, request, units, own)
        sizes.append(size)
        notes += failures
    return Power(written, request, tuple(sizes), plan.design.column, holds, tuple(notes))


def run_study(
    plan: Plan, source: Model, truth: Posterior, units: int, number: int, threads: int | None
) -> Study:
    """The study is analysed as the real one would be: even its default priors follow its own data."""
    rng = stream(plan.spec.sampling.seed, "power", units, number)
    simulation, sampling = rng.integers(limits.SEED, size=2).tolist()
    table = with_outcomes(
        plan.design.study(units, rng), DrawSource(source, truth, simulation), plan.follow_up
    )
    spec = replace(plan.spec, sampling=replace(plan.spec.sampling, seed=sampling))
    study = prepare(replace(spec, questions=()), dataset=_holding(plan.dataset, table))
    if lost := sorted(set(source.b.names) - set(study.model.b.names)):  # or the others' reference is lost
        raise UserError(_ROWS, f"a label has no row, which leaves out {listing(lost, '')}")
    fit = fit_model(study.model, spec.sampling, threads=threads)
    with listening(lambda *_: None):  # the count of studies is the progress to show
        return Study(len(table), _probability(spec, study.dataset, [fit]), not fit.problems)


def _holding(dataset: Dataset, table: Table) -> Dataset:
    return replace(dataset, table=table, rows_read=len(table), rows_filtered_out=0, imputed=(), original=None)


def _with_only_the_claim(spec: Spec, success: str) -> Spec:
    """And the questions and tables that it rests on. Others would be answered in every study for nothing."""
    claim = Located(success, _SUCCESS)
    questions, named = [QuestionSpec(Located("the claim", _SUCCESS), claim)], _words(parse(claim))
    for question in reversed(spec.questions):
        if question.name.text in named:
            questions.insert(0, QuestionSpec(question.name, question.ask))
            named |= _words(parse(question.ask))
    for _ in spec.newdata:
        named |= {each.origin.text for name, each in spec.newdata.items() if name in named and each.origin}
    tables = {name: each for name, each in spec.newdata.items() if name in named}
    return replace(spec, questions=tuple(questions), newdata=tables, plots={})


def _words(node: Node) -> set[str]:
    return {part.text.strip("`") for part in node.walk()}


def _notes_on_constants(spec: Spec, model: Model) -> list[str]:
    """A constant prior is the likeliest way to state an effect by mistake: the analysis would know it."""
    blocks = (block for block in model.layout.values() if len(block.priors) == len(block.names))
    pairs = (pair for block in blocks for pair in zip(block.names, block.priors, strict=True))
    fixed = {name: prior for name, prior in pairs if prior.name == "constant" and prior.key}
    named = set().union(*(_words(parse(each.ask)) for each in spec.questions))
    slopes = [name for name, level in zip(model.b.names, model.b.constant, strict=True) if not level]
    effects = (name for name in slopes if name in fixed and fixed[name].arguments[0])
    for name in [*sorted(named & fixed.keys()), *effects]:
        prior = fixed[name]
        problem = f"the analysis of every study would already know that {name} is {prior.arguments[0]:g}"
        remedy = (
            f'Take this prior out, and write --assume "{name}={prior.arguments[0]:g}". '
            "For a coefficient that really is known, use offset()."
        )
        raise UserError(prior.place, problem, remedy)
    return [f"The analysis takes {listing(list(fixed), '')} as known, by constant()."] * bool(fixed)


def _refuse_uncopyable(plan: Plan) -> None:
    """The model must be able to read its own rows twice over, as a lone series cannot."""
    twice = plan.design.study(2 * plan.design.size, stream(0, "no choice"))
    try:
        prepare(replace(plan.spec, questions=()), prior_only=True, dataset=_holding(plan.dataset, twice))
    except UserError as error:
        problem = f"a study cannot be made of copies of the dataset's rows: {error.problem}"
        remedy = "A series cannot be lengthened, but whole series can be added: name them with gr and --grow."
        raise UserError(error.place, problem, remedy) from None


def _unit_counts(design: Design, sizes: Sequence[int]) -> list[int]:
    if (least := design.units_for(min(sizes))) < 2:
        problem = f"{counted(min(sizes), 'row')} would make {counted(least, 'group')} of {design.column}"
        remedy = f"Ask for {math.ceil(2 * len(design.table) / design.size):,} rows or more."
        raise UserError(_ROWS, problem, remedy)
    return sorted({design.units_for(rows) for rows in sizes})


def _truths(pattern: Prepared, written: Spec, request: Request, out: Path, pool: Pool) -> list[Fitted]:
    """One for each imputation."""
    spec, fits = pattern.spec, list[Fitted]()
    assumptions = read_assumptions(request.assumptions, pattern.model)
    if request.from_fit:
        fits += start_whole(pattern, out, pool)()
    else:
        refuse_default_priors(pattern.model, assumptions, Place(str(written.path)))
        fits.append(
            prior_draws(
                priors_as_stated(pattern.model, spec.priors), spec.sampling, request.simulations, pool
            )
        )
    rng = stream(spec.sampling.seed, "truths")
    return [replace(fit, posterior=truths_of(fit.model, fit.posterior, assumptions, rng)) for fit in fits]


def _one_draw(fit: Fitted, place: int) -> tuple[Model, Posterior]:
    blocks = fit.posterior.at(slice(place, place + 1))
    return fit.model, Posterior(fit.model.layout, blocks, {}, {"lp__": np.zeros((1, 1))})


def _probability(spec: Spec, dataset: Dataset, fits: Sequence[Fitted]) -> float:
    (answer,) = answer_questions(spec, dataset, fits, spec.questions[-1:])
    if answer.kind != "logical":
        problem = "this is a value, and not a claim that is true or false"
        raise UserError(_SUCCESS, problem, 'Compare it with something, as in "dose > 0".')
    if answer.rows > 1:
        problem = f"this makes {answer.rows:,} claims, one for each row"
        raise UserError(_SUCCESS, problem, "Make them one, with all(), any() or a mean().")
    return float(answer.summary.mean[0])


def _size(
    plan: Plan, request: Request, units: int, tasks: Sequence[Callable[[], Study]]
) -> tuple[Size, list[str]]:
    """A study that cannot be analysed has not succeeded, so it stays in the count."""
    design = plan.design
    rows = counted(round(units * len(design.table) / design.size), "row")
    remedy = f"That was with {rows}. Ask for more, or check what is assumed."
    studies, failures = collect_simulations(tasks, f"studies of {rows}", plan.spec.formulas[0].place, remedy)
    size = Size(
        float(np.mean([each.rows for each in studies])),
        units if design.column else None,
        len(tasks),
        sum(each.probability > request.probability for each in studies),
        failures.total(),
        sum(not each.converged for each in studies),
    )
    return size, [f"With {rows}, {n:,} of the studies failed: {why}." for why, n in failures.most_common(2)]


def power_files(power: Power, plots: bool) -> dict[str, bytes]:
    files = {"power.csv": power_csv(power)}
    if plots:
        from bayescli.outputs.plots.power import power_picture

        files |= picture_files([power_picture(power)], power.spec.report.image)
    return files
