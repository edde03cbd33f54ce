"""bayescli compare"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from bayescli.commands import options
from bayescli.commands.console import Status, gravest, progress_bar, report_problems, say
from bayescli.commands.predict import groups_option
from bayescli.commands.score import no_filter_option
from bayescli.errors import NOWHERE, Place, UserError
from bayescli.outputs.text import printable

_MOST_STEPS = 2**40


@click.command()
@options.specs
@options.out
@click.option("--cv", metavar="HOW", help="loo (the default), kfold, group:COLUMN or time:COLUMN.")
@click.option(
    "--horizon",
    type=click.IntRange(1, _MOST_STEPS),
    metavar="N",
    help="With --cv time, how many steps to forecast.",
)
@click.option(
    "--origins",
    type=click.IntRange(2),
    metavar="N",
    help="With --cv time, how many refits forecast. Up to 10 unless given.",
)
@click.option(
    "--test", type=options.PATH, metavar="FILE", help="Score the rows of this file, in place of --cv."
)
@groups_option
@no_filter_option
@click.option("--bayes-factor", is_flag=True, help="Also give Bayes factors. Every prior must be stated.")
@options.engine
@options.seed
@options.no_plots
@options.jobs
@options.scheduler
@options.reading
def compare(
    paths: tuple[Path, ...],
    out: Path,
    cv: str | None,
    horizon: int | None,
    origins: int | None,
    test: Path | None,
    groups: Any,
    no_filter: bool,
    bayes_factor: bool,
    no_plots: bool,
    jobs: int,
    scheduler: str | None,
    engine: Any,
    seed: int | None,
    **reading: Any,
) -> None:
    """Rank models by how well they predict held-out rows.

    Saved fits are reused, and the others are fitted. The outputs go to DIR/compare/<a>_vs_<b>.

    \b
    Examples:
      bayescli compare line.yaml curve.yaml
      bayescli compare line.yaml curve.yaml --cv kfold --jobs 4
      bayescli compare pooled.yaml varying.yaml --cv group:school
      bayescli compare trend.yaml seasons.yaml --cv time:day --horizon 14
      bayescli compare line.yaml curve.yaml --test new.csv
    """
    from bayescli.workflow.specs import distinct_specs, load_spec

    specs = [load_spec(path, seed=seed, engine=engine) for path in distinct_specs(paths)]
    if len(specs) < 2:
        raise UserError(NOWHERE, "there is only one model to compare", "Name two or more different specs.")
    of_file = {"groups": groups, "no-filter": no_filter or None, **reading}
    for name in () if test else options.stated(of_file):
        raise UserError(
            Place(key=f"--{name}"), "this is about the file that --test names", "Give --test FILE too."
        )
    for name in options.stated({"cv": cv, "bayes-factor": bayes_factor or None}) if test else ():
        raise UserError(Place(key="--test"), f"this does not go with --{name}", "Run a comparison for each.")
    from bayescli.outputs.comparison import comparison_summary
    from bayescli.workflow.compare import compare_folder, compare_models, comparison_files, method_named
    from bayescli.workflow.compare.held_out_file import compare_on_file
    from bayescli.workflow.compare.rows import on_shared_rows
    from bayescli.workflow.pool import open_pool
    from bayescli.workflow.prepare import prepare
    from bayescli.workflow.score import HeldOutFile

    method = method_named(cv or "loo", horizon, origins)
    folder = compare_folder(out, specs)
    folder.check()
    if test:
        prepared, file = (
            tuple(map(prepare, specs)),
            HeldOutFile(test, options.stated(reading), groups, not no_filter),
        )
        with open_pool(jobs, scheduler) as pool, progress_bar():
            comparison = compare_on_file(prepared, file, out, pool)
    else:
        prepared = (shared := on_shared_rows(specs, method.kind == "time")).prepared
        with open_pool(jobs, scheduler) as pool, progress_bar():
            comparison = compare_models(shared, method, out, pool, bayes_factor)
    folder.publish(comparison_files(comparison, prepared, not no_plots))
    say(f"{comparison_summary(comparison)}\n\n{printable(f'The outputs are in {folder.path}')}")
    statuses = [
        report_problems(own.spec.path, [{**asdict(problem), "imputation": None} for problem in own.problems])
        for own in (each.candidate for each in comparison.standings)
    ]
    statuses += [Status.UNRELIABLE for each in comparison.evidence if each.marginal.withheld]
    raise SystemExit(gravest(statuses))
