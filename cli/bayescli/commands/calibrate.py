"""bayescli calibrate"""

from pathlib import Path
from typing import Any

import click

from bayescli import limits
from bayescli.commands import options
from bayescli.commands.console import Status, progress_bar, say
from bayescli.outputs.text import printable


@click.command()
@options.spec
@options.out
@click.option(
    "--simulations",
    type=click.IntRange(limits.LEAST_SIMULATIONS, limits.SIMULATIONS),
    default=100,
    metavar="N",
    show_default=True,
    help="How many data sets to simulate and fit.",
)
@options.engine
@options.seed
@options.no_plots
@options.jobs
@options.scheduler
def calibrate(
    path: Path, out: Path, simulations: int, no_plots: bool, jobs: int, scheduler: str | None, **sampling: Any
) -> None:
    """Check that a model recovers truths simulated from its priors.

    The outputs go to DIR/calibrate/<name>. The exit status is 3 if the model is not calibrated.

    \b
    Examples:
      bayescli calibrate cars.yaml
      bayescli calibrate cars.yaml --simulations 1000 --jobs 8
    """
    from bayescli.workflow.specs import load_spec

    spec = load_spec(path, **sampling)
    from bayescli.outputs.calibration import calibration_summary
    from bayescli.workflow.calibrate import calibrate_model, calibration_files
    from bayescli.workflow.pool import open_pool
    from bayescli.workflow.prepare import prepare
    from bayescli.workflow.stored.cache import fit_folder

    folder = fit_folder(out / "calibrate", spec)
    folder.check()
    prepared = prepare(spec, prior_only=True)
    with open_pool(jobs, scheduler) as pool, progress_bar():
        calibration = calibrate_model(prepared, simulations, pool)
    folder.publish(calibration_files(calibration, not no_plots))
    say(f"{calibration_summary(calibration)}\n\n{printable(f'The outputs are in {folder.path}')}")
    raise SystemExit(Status.UNRELIABLE if calibration.failures else Status.DONE)
