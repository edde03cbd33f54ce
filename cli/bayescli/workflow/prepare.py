"""A spec to models that are ready to sample. Every mistake that can be found without draws is found here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from bayescli import limits
from bayescli.analysis.questions import check_questions
from bayescli.dataset.files import read_table
from bayescli.dataset.loading import Dataset, load_dataset
from bayescli.dataset.table import Table
from bayescli.language.values import Mask
from bayescli.model.build import build_model, model_notes
from bayescli.model.formulas import read_formulas
from bayescli.model.model import Model
from bayescli.outputs.plots.options import check_plots
from bayescli.randomness import stream
from bayescli.spec.records import Sampling, Spec
from bayescli.workflow.completion import complete_tables


@dataclass(frozen=True, eq=False)
class Prepared:
    """`models` has one entry for each imputation, all with the same terms, priors and source rows.

    `scored` marks the rows whose outcome was observed and not imputed; it is None if that is all of them.
    """

    spec: Spec
    dataset: Dataset
    models: tuple[Model, ...]
    scored: Mask | None
    dropped: Mapping[str, int]
    imputed: Mapping[str, int]
    notes: tuple[str, ...]
    newdata_files: tuple[Table, ...]

    @property
    def model(self) -> Model:
        return self.models[0]

    @property
    def imputes(self) -> bool:
        """Whether the imputations were drawn here, and so depend on the seed."""
        return len(self.models) > 1 and not self.dataset.imputed

    @property
    def jobs(self) -> list[tuple[Model, Sampling]]:
        """Each imputation has its own seed, so that their Monte Carlo errors average out."""
        sampling = self.spec.sampling
        seeds = stream(sampling.seed, "chains of imputations").integers(limits.SEED, size=len(self.models))
        return [
            (model, replace(sampling, seed=int(seed)) if number else sampling)
            for number, (model, seed) in enumerate(zip(self.models, seeds, strict=True))
        ]


def prepare(
    spec: Spec, prior_only: bool = False, dataset: Dataset | None = None, imputation_seed: int | None = None
) -> Prepared:
    dataset = dataset or load_dataset(spec.dataset)
    formulas = read_formulas(spec.formulas, dataset.table, dataset.bookkeeping)
    complete = complete_tables(
        dataset, formulas, spec.sampling.seed if imputation_seed is None else imputation_seed
    )
    model = build_model(spec, formulas, complete.tables[0], dataset.contrasts)
    model = replace(model, prior_only=True) if prior_only else model
    check_questions(spec, dataset, model)
    check_plots(spec, dataset.table)
    models = (model, *(model.on(table) for table in complete.tables[1:]))
    used = formulas.columns(dataset.table)
    named = [name for name in dataset.table.columns if name in used or name in spec.merged]
    files = tuple(read_table(table.file) for table in spec.newdata.values() if table.file)
    on_files = (note for table in files for note in table.notes if note not in table.subjects)
    notes = (*dict.fromkeys([*dataset.notes_on(named), *on_files]), *complete.notes, *model_notes(model))
    return Prepared(spec, dataset, models, complete.scored, complete.dropped, complete.imputed, notes, files)
