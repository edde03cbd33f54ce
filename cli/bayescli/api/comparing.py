"""Fits ranked by how well they predict held-out rows."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from bayescli import limits
from bayescli.api.cautions import warn_of_problems
from bayescli.api.fits import Fit
from bayescli.api.host import as_a_command, telling
from bayescli.api.specs import argument, groups_of
from bayescli.api.tables import Rows, frame_of, given, rows_frame
from bayescli.errors import NOWHERE, Place, UserError
from bayescli.progress import Progress
from bayescli.spec.scalars import whole
from bayescli.spec.tables import NewLevelPolicy
from bayescli.workflow.pool import Pool
from bayescli.workflow.stored.saved import Saved

if TYPE_CHECKING:
    import pandas as pd


@as_a_command()
def compare(
    fits: Mapping[str, Fit],
    *,
    cv: str | None = None,
    horizon: int | None = None,
    origins: int | None = None,
    test: "Rows | None" = None,
    groups: NewLevelPolicy | None = None,
    no_filter: bool = False,
    pointwise: bool = False,
    progress: Progress | None = None,
) -> "pd.DataFrame":
    """The table that `bayescli compare` writes to loo_compare.csv, indexed by the fits' names, best first.

    `cv` is "loo" (the default), "kfold", "group:COLUMN" or "time:COLUMN", which needs a `horizon`. Or `test`
    has held-out rows to score. With `pointwise` the table is pointwise.csv, under the rows' own index.
    """
    from bayescli.outputs.comparison_tables import pointwise_columns, standings_columns
    from bayescli.workflow.compare import compare_models, method_named
    from bayescli.workflow.compare.held_out_file import compare_on_file
    from bayescli.workflow.compare.rows import shared_rows
    from bayescli.workflow.score import HeldOutFile

    saved = _named(fits)
    prepared, rows = [each.prepared for each in saved.values()], next(iter(fits.values()))._data
    horizon = argument("horizon", horizon, whole(1, limits.LARGEST_COUNT))
    method = method_named(
        str(cv or "loo"), horizon, argument("origins", origins, whole(2, limits.LARGEST_COUNT))
    )
    if test is None and (groups or no_filter):
        raise UserError(NOWHERE, "groups and no_filter are about the rows of test", "Give test too.")
    if test is not None and cv:
        raise UserError(Place(key="test"), "this does not go with cv", "Run a comparison for each.")
    with telling(progress):
        if test is None:
            _refuse_other_rows(fits)
            found = compare_models(shared_rows(prepared, method.kind == "time"), method, saved, Pool())
        else:
            rows = given(test, "test", "the test table")
            file = HeldOutFile(rows.origin, {}, groups_of(groups), not no_filter)
            found = compare_on_file(prepared, file, saved, Pool())
    for each in found.standings:
        problems = [{**asdict(problem), "imputation": None} for problem in each.candidate.problems]
        warn_of_problems(f"the scores of {each.name}", problems)
    if pointwise:
        return rows_frame(
            pointwise_columns(found), replace(rows, stacked=found.stacked), found.rows, found.notes
        )
    return frame_of(standings_columns(found), notes=found.notes).set_index("model")


def _named(fits: Mapping[str, Fit]) -> dict[str, Saved]:
    if not isinstance(fits, Mapping) or len({*map(str, fits)}) < max(2, len(fits)):
        remedy = 'Give each a name of its own, as in compare({"line": a, "curve": b}).'
        raise UserError(NOWHERE, "a comparison needs two or more fits, by name", remedy)
    named = {}
    for name, fit in ((str(name), fit) for name, fit in fits.items()):
        if not isinstance(fit, Fit):
            raise UserError(Place(key=name), "this is not a fit", "Give what bayescli.fit() returned.")
        prepared = fit._saved.require_rows(f"comparing {name}")
        if prepared.model.prior_only:
            raise UserError(
                Place(key=name), "this was fitted to the priors alone", "Fit it without prior_only."
            )
        named[name] = Saved.of(replace(prepared, spec=replace(prepared.spec, called=name)), fit._saved.fits)
    return named


def _refuse_other_rows(fits: Mapping[str, Fit]) -> None:
    """Rows are matched by position. Equal outcomes cannot show that they match, if those are only 0 and 1."""
    indexes = [(name, fit._data.index) for name, fit in fits.items() if fit._data.index is not None]
    for name, index in indexes[1:]:
        first, own = indexes[0]
        is_reordered = len(index) != len(own) or index.isin(own).all()
        if is_reordered and not index[: len(own)].equals(own[: len(index)]):
            problem = f"its data have another index than those of {first}, so their rows cannot be matched"
            remedy = (
                "Fit both to one DataFrame. Rows that only one of them can use are then left out of both."
            )
            raise UserError(Place(key=str(name)), problem, remedy)
