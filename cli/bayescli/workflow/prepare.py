"""A spec to models that are ready to sample. Every mistake that can be found without draws is found here."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import field, replace

from bayescli import limits
from bayescli.analysis.checks.timeline import check_time
from bayescli.dataset.files import read_table
from bayescli.dataset.loading import Dataset, load_dataset, with_formula_lags
from bayescli.dataset.matrices import Matrix, read_matrix
from bayescli.dataset.table import Table
from bayescli.errors import UserError, nearest
from bayescli.fitting.identity import matrix_hashes
from bayescli.immutable import immutable
from bayescli.language.values import Mask
from bayescli.model.build import build_model, model_notes
from bayescli.model.fitted import Fitted
from bayescli.model.formulas import Formulas, read_formulas
from bayescli.model.model import Model
from bayescli.outputs.plots.options import check_plots
from bayescli.progress import report
from bayescli.randomness import stream
from bayescli.spec.records import Sampling, Spec
from bayescli.workflow.completion import Completion, complete
from bayescli.workflow.pool import Pool
from bayescli.workflow.pooled_fits import start_pooled_fits


@immutable(eq=False)
class Prepared:
    """`models` has one entry for each imputation, all with the terms, priors and source rows of `model`."""

    spec: Spec
    completion: Completion
    imputation_seed: int
    notes: tuple[str, ...]
    newdata_files: tuple[Table, ...]
    matrices: Mapping[str, Matrix] = field(default_factory=dict)

    @property
    def dataset(self) -> Dataset:
        return self.completion.dataset

    @property
    def model(self) -> Model:
        """Gaps that are still to be imputed hold stand-ins here."""
        return self.completion.model

    @property
    def fingerprint(self) -> str:
        """Of the data, and of any matrices."""
        own, matrices = self.dataset.fingerprint, matrix_hashes(self.model)
        return hashlib.sha256(" ".join([own, *matrices]).encode()).hexdigest() if matrices else own

    @property
    def scored(self) -> Mask | None:
        return self.completion.scored

    @property
    def imputes(self) -> bool:
        """Whether the imputations are drawn here, and so depend on the seed."""
        return self.completion.gaps is not None

    @property
    def models(self) -> tuple[Model, ...]:
        return self.completion.models(self.imputation_seed)

    @property
    def jobs(self) -> list[tuple[Model, Sampling]]:
        """Each imputation has its own seed, so that their Monte Carlo errors average out."""
        sampling = self.spec.sampling
        seeds = stream(sampling.seed, "chains of imputations").integers(limits.SEED, size=len(self.models))
        return [
            (model, replace(sampling, seed=int(seed)) if number else sampling)
            for number, (model, seed) in enumerate(zip(self.models, seeds, strict=True))
        ]

    def start_fits(self, pool: Pool) -> Callable[[], list[Fitted]]:
        """Gives a function that waits for the fits. The first also bears any problem of the imputing."""
        started = None if self.imputes else start_pooled_fits(self.jobs, pool)

        def wait() -> list[Fitted]:
            self.completion.models(self.imputation_seed, report)
            first, *others = (started or start_pooled_fits(self.jobs, pool))()
            last = replace(first.attempts[-1], problems=self.completion.problems + first.problems)
            return [replace(first, attempts=(*first.attempts[:-1], last)), *others]

        return wait


def prepare(
    spec: Spec, prior_only: bool = False, dataset: Dataset | None = None, imputation_seed: int | None = None
) -> Prepared:
    dataset = with_formula_lags(dataset or load_dataset(spec.dataset), spec.formulas)
    formulas, contrasts = read_formulas(spec, dataset.table, dataset.bookkeeping), dataset.contrasts
    dataset, matrices = dataset.with_group_labels(formulas.group_labels()), _matrices(spec, formulas)

    def learn(table: Table, formulas: Formulas = formulas) -> Model:
        model = build_model(spec, formulas, table, contrasts, matrices)
        return replace(model, prior_only=True) if prior_only else model

    completion = complete(dataset, formulas, learn)
    dataset, model = completion.dataset, completion.model
    if spec.questions or spec.newdata:
        from bayescli.analysis.questions import check_questions

        check_questions(spec, dataset, model)
    check_time(spec, dataset.table)
    check_plots(spec, dataset.table)
    used = formulas.columns(dataset.table)
    named = [name for name in dataset.table.columns if name in used or name in spec.merged]
    files = tuple(read_table(table.file) for table in spec.newdata.values() if table.file)
    on_files = (note for table in files for note in table.notes if note not in table.subjects)
    notes = (*dict.fromkeys([*dataset.notes_on(named), *on_files]), *completion.notes, *model_notes(model))
    seed = spec.sampling.seed if imputation_seed is None else imputation_seed
    return Prepared(spec, completion, seed, notes, files, matrices)


def _matrices(spec: Spec, formulas: Formulas) -> dict[str, Matrix]:
    bars = [bar for side in formulas.expansions for bar in side.bars]
    used = {node.name: node for bar in bars if (node := bar.structure.matrix)}
    given = [name.text for name in spec.matrices]
    for text, node in used.items():
        if text not in given:
            remedy = nearest(text, given) or f"Name its file, as in matrices: {{{text}: related.csv}}."
            raise UserError(node.place, f'there is no matrix "{text}" under matrices', remedy)
    for name in spec.matrices:
        if name.text not in used:
            remedy = (
                f"Use it, as in (1 | gr(g, cov = {name.text})) or car({name.text}, gr = g), or remove it."
            )
            raise UserError(name.place, f'no formula uses the matrix "{name.text}"', remedy)
    return {name.text: read_matrix(name.text, own) for name, own in spec.matrices.items()}
