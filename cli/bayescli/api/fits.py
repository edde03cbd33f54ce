"""A fitted model, and the two ways to get one."""

import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np

from bayescli import limits
from bayescli.analysis.results import Answer as Found
from bayescli.analysis.results import FitMetrics, Results
from bayescli.api.answers import Answer
from bayescli.api.cautions import warn_of_problems, warn_of_rows
from bayescli.api.host import as_a_command, drawing, telling
from bayescli.api.specs import SpecLike, argument, groups_of, interval_of, stated
from bayescli.api.tables import Given, Location, Rows, frame_of, given, location, rows_frame
from bayescli.dataset.table import Table
from bayescli.errors import Place, UserError, counted
from bayescli.language.parser import parse
from bayescli.outputs.document import Document, problems_of, results_document, rows_part
from bayescli.outputs.findings import by_column, rows_dropped
from bayescli.outputs.tables import fitted_columns, summary_columns
from bayescli.progress import Progress
from bayescli.spec.records import EngineName
from bayescli.spec.scalars import choice, located, whole
from bayescli.spec.tables import Holds, NewLevelPolicy
from bayescli.workflow.pool import Pool
from bayescli.workflow.prepare import Prepared, prepare
from bayescli.workflow.stored.saved import Saved

if TYPE_CHECKING:
    import pandas as pd

Kept = TypeVar("Kept")


@as_a_command()
def fit(
    spec: SpecLike,
    data: "Rows | None" = None,
    *,
    seed: int | None = None,
    chains: int | None = None,
    draws: int | None = None,
    engine: EngineName | None = None,
    prior_only: bool = False,
    progress: Progress | None = None,
) -> "Fit":
    """Fits a spec: the path of a YAML file, or a dict with the same keys.

    `data` takes the place of the spec's data file, and the dataset's steps still apply to it. `seed`,
    `chains`, `draws` and `engine` go over the spec's `sampling`. `progress` is told each stage, and the share
    of it that is done.

    Raises `UserError` for a mistake in the spec or the data. Warns with `SamplingWarning` if sampling failed
    its checks, and with `DataWarning` if rows are dropped for missing values.
    """
    own = stated(spec, data, seed=seed, chains=chains, draws=draws, engine=engine)
    prepared = prepare(own.spec, bool(prior_only))
    warn_of_rows(_dropped(prepared))
    with telling(progress):
        return Fit(
            Saved.of(prepared, prepared.start_fits(Pool())()), own.data.read_as(prepared.dataset.table)
        )


def _dropped(prepared: Prepared) -> list[str]:
    rows = rows_part(prepared.dataset, prepared.model, prepared.completion.dropped, {}, 1)
    count, gaps = rows_dropped(rows), by_column(rows["missing"])
    note = f"The fit drops {count:,} of {counted(count + rows['used'], 'row')} for missing values ({gaps})."
    return [note] * bool(count)


@as_a_command()
def load(path: Location) -> "Fit":
    """Opens a file that `Fit.save` wrote, or the fit in an output folder. It has no rows of the data."""
    from bayescli.workflow.stored.model_file import model_file_at, open_fit

    path = model_file_at(location(path, "path"))
    return Fit(open_fit(path), Given(path))


class Fit:
    """A model with its draws. `bayescli.fit` and `bayescli.load` make one.

    What follows from the draws is computed when it is first asked for. A loaded fit has no rows of the data,
    and raises `UserError` for what needs them.
    """

    def __init__(self, saved: Saved, data: Given) -> None:
        self._saved, self._data, self._kept = saved, data, dict[str, Any]()
        warn_of_problems("this fit", problems_of(saved.fits))

    @property
    def has_rows(self) -> bool:
        """False for a loaded fit."""
        return self._saved.has_rows

    @property
    def problems(self) -> tuple[str, ...]:
        """The checks of the sampling that failed. If there are any, do not rely on the fit."""
        return tuple(f"{each['finding']} {each['advice']}" for each in problems_of(self._saved.fits))

    @property
    def notes(self) -> tuple[str, ...]:
        """How the data were read and the model was understood."""
        return self._results("notes").notes if self.has_rows else self._saved.notes

    @property
    def results(self) -> dict[str, Any]:
        """What `bayescli fit` writes to results.json."""
        from bayescli.outputs.json_text import results_bytes

        return json.loads(results_bytes(self._document("results")))

    @property
    def answers(self) -> dict[str, Answer]:
        """To the spec's own questions, by name."""
        from bayescli.analysis.questions import answer_questions

        saved = self._saved
        found = self._once(
            "answers", answer_questions, saved.spec, saved.dataset, saved.fits, every_draw=True
        )
        return {each.question.name.text: self._answer(each, {}) for each in found}

    def summary(self) -> "pd.DataFrame":
        """The figures of summary.csv, indexed by parameter."""
        from bayescli.analysis.monte_carlo import pooled_convergence
        from bayescli.analysis.summaries import summarise_parameters

        saved = self._saved
        names, summary = self._once("parameters", summarise_parameters, saved.fits, saved.spec.report)
        convergence = self._once("convergence", pooled_convergence, saved.fits)
        return frame_of(summary_columns(saved.model, names, summary, convergence)).set_index("parameter")

    def draws(self) -> "pd.DataFrame":
        """A column for each parameter, indexed by chain and draw. Each imputation has chains of its own."""
        import pandas as pd

        posteriors = [each.posterior for each in self._saved.fits]
        first = posteriors[0]
        axes = [range(len(posteriors) * first.chains), range(first.draws // first.chains)]
        values = np.block([[own.blocks[key] for own in posteriors] for key in first.layout])
        index = pd.MultiIndex.from_product(axes, names=["chain", "draw"])
        return pd.DataFrame(values.T, index, list(first.parameters), copy=False)

    def loo(self) -> "pd.Series":
        """The leave-one-out elpd, with its standard error, and how many rows have a high Pareto k."""
        import pandas as pd

        totals = asdict(self._metrics("loo()").loo)
        counts = {f"pareto_k_{name}": count for name, count in totals.pop("pareto_k").items()}
        return pd.Series(totals | counts, dtype=object, name="loo")

    def fitted(self) -> "pd.DataFrame":
        """The figures of fitted.csv, for the rows that were used, under the data's own index."""
        metrics, model = self._metrics("fitted()"), self._saved.model
        return rows_frame(fitted_columns(model, metrics), self._data, model.table.source_rows)

    def checks(self) -> "pd.DataFrame":
        """The checks of the model against its data. One that failed has a `finding`, and a line to `try`."""
        import pandas as pd

        columns = ["name", "about", "outcome", "passed", "finding", "try", "figures"]
        return pd.DataFrame(deepcopy(self._document("checks()")["checks"]), columns=columns)

    @as_a_command()
    def ask(
        self,
        expression: str,
        /,
        *,
        groups: NewLevelPolicy | None = None,
        interval: float | None = None,
        holds: Holds | None = None,
        **tables: Rows,
    ) -> Answer:
        """Answers an expression, which may name the spec's tables and questions, and the `tables` given here.

        `groups` says what a group stands for that those tables leave out, or that the fit never saw.
        `holds` is as for `predict`.
        """
        from bayescli.api.new_rows import cases_of
        from bayescli.dataset.segments import notes_on_other_segments
        from bayescli.workflow.ask import ask

        text = argument("the question", str(expression), located("an expression"))
        rows = {name: given(own, name, f'the table "{name}"') for name, own in tables.items()}
        read = {name: cases_of(own, self._saved.dataset, groups, holds) for name, own in rows.items()}
        for cases in read.values():
            warn_of_rows(notes_on_other_segments(cases.table, self._saved.dataset.spec))
        found = ask(self._saved, text.text, read, interval=interval_of(interval))
        return self._answer(found, {name: (rows[name], read[name].table) for name in rows})

    @as_a_command()
    def predict(
        self,
        rows: Rows,
        *,
        groups: NewLevelPolicy | None = None,
        interval: float | None = None,
        missing: str = "error",
        holds: Holds | None = None,
    ) -> "pd.DataFrame":
        """The columns that `bayescli predict` adds, under the rows' own index.

        With `missing="keep"`, a row that lacks a predictor gets empty answers, in place of an error.
        `holds` says whether columns that the spec recodes or overwrites are "raw" or "final".
        """
        from bayescli.api.new_rows import cases_of
        from bayescli.workflow.predict import dataset_to_read_by, predict_table

        keeps = argument("missing", missing, choice("error", "keep")) == "keep"
        own = given(rows, "rows", "the table")
        cases = cases_of(own, dataset_to_read_by(self._saved, keeps), groups, holds)
        found, table = predict_table(self._saved, cases, None, interval_of(interval), keeps), cases.table
        warn_of_rows(found.cautions)
        return frame_of(found.columns.items(), own.read_as(table).index_of(table.source_rows), found.notes)

    @as_a_command()
    def score(
        self,
        rows: Rows,
        *,
        groups: NewLevelPolicy | None = None,
        interval: float | None = None,
        no_filter: bool = False,
        pointwise: bool = False,
    ) -> "pd.DataFrame":
        """How well held-out rows are predicted, as by `bayescli score`. They go through the dataset's steps.

        It has a line for each outcome; or with `pointwise`, for each row scored, under its own index.
        """
        from bayescli.outputs.score import pointwise_columns, total_columns
        from bayescli.workflow.score import HeldOutFile, read_rows, score_fit

        own = given(rows, "rows", "the table")
        read = read_rows(self._saved, HeldOutFile(own.origin, {}, groups_of(groups), not no_filter))
        found = score_fit(self._saved, read, interval_of(interval))
        if pointwise:
            return rows_frame(
                pointwise_columns(found), own.read_as(read.cases.table), found.rows, found.notes
            )
        notes = [*found.notes, *[f"There is no elpd, because {found.withheld}."] * bool(found.withheld)]
        return frame_of(total_columns(found), notes=notes).set_index("outcome")

    @as_a_command()
    def to_arviz(self, *, draws: int | None = None, rows: bool = True) -> Any:
        """An `InferenceData`, or from ArviZ 1 on a `DataTree`. `draws` is the most to keep of a chain.

        With `rows` it has log_likelihood, posterior_predictive and observed_data, which need the data's rows.
        """
        from bayescli.api.inference_data import as_arviz, kept_draws, parameter_groups, row_groups

        fits = self._saved.fits
        kept = kept_draws(fits, argument("draws", draws, whole(1, limits.DRAWS)))
        if rows and not self.has_rows:
            problem = (
                "a loaded fit has no rows, so it has no log_likelihood, posterior_predictive or observed_data"
            )
            raise UserError(Place(key="to_arviz"), problem, "For its parameters alone, give rows=False.")
        of_rows = row_groups(self._saved.prepared, fits, kept, self._data) if rows else {}
        return as_arviz(parameter_groups(fits, kept) | of_rows)

    @as_a_command()
    def to_stan(self) -> tuple[str, dict[str, Any]]:
        """The program and the data that `bayescli export` writes. Of several imputations, the first's."""
        from bayescli.model.export import exported

        self._saved.require_rows("to_stan()")
        program = exported(self._saved.model).program
        return program.code, json.loads(program.json())

    @as_a_command()
    def save(self, path: Location) -> None:
        """Writes one file, for `bayescli.load` or `bayescli predict`. It holds no row of the data."""
        from bayescli.workflow.stored.model_file import save_fit

        save_fit(self._saved, location(path, "path"))

    @overload
    def report(self, path: None = None) -> str: ...
    @overload
    def report(self, path: Location) -> None: ...
    def report(self, path: Location | None = None) -> str | None:
        """Writes the report to `path`. Without one, gives its HTML."""
        from bayescli.workflow.stored.folder import write_whole

        html: str = self._once("report", self._page)
        if path is None:
            return html
        write_whole(location(path, "path"), html.encode(errors="replace"))
        return None

    def __repr__(self) -> str:
        spec, fits = self._saved.spec, self._saved.fits
        formulas = "; ".join(" ".join(formula.text.split()) for formula in spec.formulas)
        facts = [counted(sum(each.posterior.draws for each in fits), "draw")]
        facts += ["from the priors"] * self._saved.model.prior_only + ["loaded"] * (not self.has_rows)
        return f"<Fit: {', '.join([formulas, *facts, *['failed its checks'] * bool(self.problems)])}>"

    def __str__(self) -> str:
        """What `bayescli fit` prints."""
        from click import unstyle

        from bayescli.outputs.terminal import fit_summary

        return unstyle(fit_summary(self.results)) if self.has_rows else f"{self!r}\n{self.summary()}"

    def _repr_html_(self) -> str:
        from bayescli.outputs.report.page import framed, paragraph

        if self.has_rows:
            return framed(self.report())
        return "".join(map(paragraph, [repr(self), *self.problems])) + (self.summary()._repr_html_() or "")

    def _answer(self, found: Found, tables: Mapping[str, tuple[Given, Table]]) -> Answer:
        model, named = self._saved.model, {node.name for node in parse(found.question.ask).names()}
        if self.has_rows:
            tables = {**tables, "data": (self._data, model.population or model.table)}
        return Answer(found, [own for name, own in tables.items() if name in named])

    def _once(self, name: str, compute: Callable[..., Kept], *given: Any, **named: Any) -> Kept:
        """Two threads may both compute it, and then find the same."""
        if name not in self._kept:
            with as_a_command():
                self._kept[name] = compute(*given, **named)
        return self._kept[name]

    def _results(self, purpose: str) -> Results:
        from bayescli.workflow.analyse import analyse

        with as_a_command():
            return self._once("results", analyse, self._saved.require_rows(purpose), self._saved.fits)

    def _metrics(self, purpose: str) -> FitMetrics:
        if (metrics := self._results(purpose).metrics) is None:
            problem = "a fit to the priors alone has not seen the outcomes"
            raise UserError(Place(key=purpose), problem, "Fit it without prior_only.")
        return metrics

    def _document(self, purpose: str) -> Document:
        from bayescli.workflow.stored.cache import record_of

        results = self._results(purpose)
        return self._once("document", lambda: results_document(results, record_of(self._saved.prepared)))

    def _page(self) -> str:
        from bayescli.outputs.plots.gallery import fit_pictures

        results, document = self._results("the report"), self._document("the report")
        with drawing():
            from bayescli.outputs.report import fit_report

            return fit_report(results, fit_pictures(results), document)
