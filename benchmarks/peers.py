"""Whole jobs beside the tools that users would otherwise run, one after another on this machine.

    python benchmarks/peers.py --rscript Rscript --bambi PYTHON [--seed 2] [WORD...]

Small jobs are timed beside the posteriors of Bambi and rstanarm, and large ones beside R's point estimate.
A peer that is not given is left out. With words, only the jobs whose names hold one of them run.
"""

import argparse
import json
import re
import shlex
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from inputs import study
from real_models import write_data
from run import PROGRAM, timed

_MOST_CPU_SECONDS = 600
_RSTANARM_FAMILIES = {"gaussian": "gaussian", "bernoulli": "binomial", "poisson": "poisson"}


@dataclass(frozen=True)
class Job:
    """`data` names a published data set, or is the rows and the sites of a simulated one.

    `estimate` is R's call for a large job, where `formula` and `table` are its model and data.
    """

    data: str | tuple[int, int]
    family: str
    formula: str
    estimate: str = ""


_SLOPES = "x + z + arm + w + dose"
JOBS = {
    "small: mtcars": Job("datasets/mtcars", "gaussian", "mpg ~ wt + hp"),
    "small: iris": Job("datasets/iris", "categorical", "Species ~ Sepal_Width"),
    "small: CPS1988": Job("AER/CPS1988", "gaussian", "wage ~ education + experience + I(experience^2)"),
    "small: Wells": Job("carData/Wells", "bernoulli", "switch ~ distance * arsenic + education"),
    "small: sleepstudy": Job("lme4/sleepstudy", "gaussian", "Reaction ~ Days + (Days | Subject)"),
    "small: epil": Job("MASS/epil", "poisson", "y ~ lbase * trt + lage + (1 | subject)"),
    "small: Contraception": Job(
        "mlmRev/Contraception", "bernoulli", "use ~ age + urban + (urban | district)"
    ),
    "large: logistic": Job(
        (200_000, 1), "bernoulli", f"won ~ ({_SLOPES})^2", "glm(formula, binomial, table)"
    ),
    "large: counts": Job((200_000, 1), "negbinomial", f"count ~ {_SLOPES}", "MASS::glm.nb(formula, table)"),
    "large: ordinal": Job(
        (200_000, 1),
        "cumulative",
        f"grade ~ {_SLOPES}",
        "{table$grade <- ordered(table$grade); ordinal::clm(formula, data = table)}",
    ),
    "large: many groups": Job(
        (50_000, 10_000), "gaussian", "yg ~ x + z + (1 | site)", "lme4::lmer(formula, table)"
    ),
    "large: logistic slopes": Job(
        (50_000, 2_000),
        "bernoulli",
        "wong ~ x + z + (x | site)",
        "glmmTMB::glmmTMB(formula, table, binomial)",
    ),
    "large: InstEval": Job(
        "lme4/InstEval", "gaussian", "y ~ service + (1 | s) + (1 | d)", "lme4::lmer(formula, table)"
    ),
    "large: wide factor": Job((15_000, 1_500), "gaussian", "yg ~ x + factor(site)", "lm(formula, table)"),
}


def write_job(job: Job, folder: Path, seed: int) -> None:
    if isinstance(job.data, str):
        write_data(job.data, folder / "data.csv")
    else:
        rows, sites = job.data
        table = study(rows, seed, sites)
        used = [name for name in table if name in re.findall(r"\w+", job.formula)]
        table[used].to_csv(folder / "data.csv", index=False)
    spec = {"dataset": "data.csv", "family": job.family, "formula": job.formula, "sampling": {"seed": seed}}
    (folder / "job.yaml").write_text(json.dumps(spec))


def peer_commands(job: Job, rscript: list[str], bambi: str | None) -> Iterator[tuple[str, list[str]]]:
    reading = f"table <- read.csv('data.csv', stringsAsFactors = TRUE); formula <- {job.formula}"
    if job.estimate:
        yield from [("R", [*rscript, "-e", f"{reading}; summary({job.estimate})"])] * bool(rscript)
        return
    if bambi:
        script = str(Path(__file__).with_name("peer_bambi.py").resolve())
        yield "Bambi", [bambi, script, "data.csv", job.family, job.formula]
    if rscript and (family := _RSTANARM_FAMILIES.get(job.family)):
        function = "stan_glmer" if "|" in job.formula else "stan_glm"
        fitting = f"fit <- {function}(formula, table, family = {family}, cores = parallel::detectCores())"
        yield "rstanarm", [*rscript, "-e", f"library(rstanarm); {reading}; {fitting}; summary(fit); loo(fit)"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--rscript", type=shlex.split, default=[], help="the command that runs R")
    parser.add_argument("--bambi", help="a Python that has Bambi and nutpie")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    leads: dict[str, list[float]] = {}
    for name, job in JOBS.items():
        if not any(word in name for word in arguments.words):
            continue
        commands = {"bayescli": [PROGRAM, "fit", "job.yaml", "--no-plots"]}
        commands |= peer_commands(job, arguments.rscript, arguments.bambi)
        with tempfile.TemporaryDirectory() as scratch:
            write_job(job, Path(scratch), arguments.seed)
            laps = {
                tool: timed(command, Path(scratch), _MOST_CPU_SECONDS) for tool, command in commands.items()
            }
        shown = (
            f"{tool} {s:.1f} s, {mb:.0f} MB" + f", exit {code}" * bool(code)
            for tool, (s, _, mb, code) in laps.items()
        )
        print(f"{name}:", "; ".join(shown), flush=True)
        own, *others = laps.values()
        if finished := [seconds for seconds, *_, status in others if not status]:
            leads.setdefault(name.partition(":")[0], []).append(min(finished) / own[0])
    for size, each in leads.items():
        mean = statistics.geometric_mean(each)
        print(
            f"{size}: {mean:.2f} times as fast as the quickest peer (geometric mean), least {min(each):.2f}"
        )


if __name__ == "__main__":
    main()
