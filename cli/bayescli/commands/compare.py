"""bayescli compare"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bayescli.commands import options
from bayescli.commands.console import Status, gravest, progress_bar, report_problems, say
from bayescli.errors import NOWHERE, Place, UserError
from bayescli.outputs.text import printable

if TYPE_CHECKING:
    from bayescli.analysis.comparison.records import Method


@click.command()
@options.specs
@options.out
@click.option("--cv", default="loo", metavar="HOW", show_default=True, help="loo, kfold or group:COLUMN.")
@click.option("--bayes-factor", is_flag=True, help="Also give Bayes factors. Every prior must be stated.")
@options.engine
@options.seed
@options.no_plots
@options.jobs
@options.scheduler
def compare(
    paths: tuple[Path, ...],
    out: Path,
    cv: str,
    bayes_factor: bool,
    no_plots: bool,
    jobs: int,
    scheduler: str | None,
    **sampling: Any,
) -> None:
    """Rank models by how well they predict held-out rows.

    Saved fits are reused, and the others are fitted. The outputs go to DIR/compare/<a>_vs_<b>.

    \b
    Examples:
      bayescli compare line.yaml curve.yaml
      bayescli compare line.yaml curve.yaml --cv kfold --jobs 4
      bayescli compare pooled.yaml varying.yaml --cv group:school
    """
    from bayescli.workflow.specs import distinct_specs, load_spec

    specs = [load_spec(path, **sampling) for path in distinct_specs(paths)]
    if len(specs) < 2:
        raise UserError(NOWHERE, "there is only one model to compare", "Name two or more different specs.")
    method = _method(cv)
    from bayescli.outputs.comparison import comparison_summary
    from bayescli.workflow.compare import compare_folder, compare_models, comparison_files
    from bayescli.workflow.compare.rows import on_shared_rows
    from bayescli.workflow.pool import open_pool

    folder = compare_folder(out, specs)
    folder.check()
    shared = on_shared_rows(specs)
    with open_pool(jobs, scheduler) as pool, progress_bar():
        comparison = compare_models(shared, method, out, pool, bayes_factor)
    folder.publish(comparison_files(comparison, shared.prepared, not no_plots))
    say(f"{comparison_summary(comparison)}\n\n{printable(f'The outputs are in {folder.path}')}")
    statuses = [
        report_problems(own.spec.path, [{**asdict(problem), "imputation": None} for problem in own.problems])
        for own in (each.candidate for each in comparison.standings)
    ]
    statuses += [Status.UNRELIABLE for each in comparison.evidence if each.marginal.withheld]
    raise SystemExit(gravest(statuses))


def _method(text: str) -> "Method":
    from bayescli.analysis.comparison.records import Method

    match text.partition(":"):
        case ("loo" | "kfold" as kind, "", ""):
            return Method("loo" if kind == "loo" else "kfold")
        case ("group", ":", column) if column:
            return Method("group", column)
    remedy = "Choose from loo, kfold and group:COLUMN, as in --cv group:school."
    raise UserError(Place(key="--cv"), f'no method "{text}"', remedy)
