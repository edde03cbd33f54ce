"""CmdStan, through cmdstanpy: the reference engine. It compiles each program once, with a C++ compiler."""

import hashlib
import logging
import re
import tempfile
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from bayescli.engine_records import Draws, Program, Run, ShareDone
from bayescli.errors import NOWHERE, UserError
from bayescli.language.values import Floats

_OLDEST = (2, 37)
_HOW_TO_GET_IT = (
    "Install it with `conda install -c conda-forge cmdstan` and activate that environment, or with "
    "`install_cmdstan`; or set CMDSTAN to its folder. The default engine, embedded, needs nothing."
)


class CmdStan:
    def __init__(self, program: Program, constrain: Callable[[Floats], Mapping[str, Floats]]) -> None:
        self._program, self._constrain = program, constrain
        self._model = _compiled(program.code)

    def sample(self, run: Run, wanted: Collection[str], progress: ShareDone | None) -> Draws:
        points = [self._constrain(start) for start in run.starts]
        # With no window at all, and the whole warm-up as the last stage, Stan never estimates a metric.
        windows = {"adapt_init_phase": 0, "adapt_metric_window": 0, "adapt_step_size": run.warmup}
        with tempfile.TemporaryDirectory() as folder:
            data = Path(folder, "data.json")
            data.write_bytes(self._program.json())
            fit = self._model.sample(
                data=str(data),
                chains=run.chains,
                parallel_chains=run.threads,
                seed=run.seed,
                inits=[{name: point[name] for name in self._program.start} for point in points],
                iter_warmup=run.warmup,
                iter_sampling=run.draws * run.thin,
                thin=run.thin,
                adapt_delta=run.adapt_delta,
                max_treedepth=run.max_treedepth,
                metric="dense_e" if run.metric.ndim == 2 else "diag_e",
                inv_metric=run.metric,
                sig_figs=17,
                output_dir=folder,
                show_progress=False,
                **(windows if run.keeps_metric else {}),
            )
            pooled = {name: fit.stan_variable(name) for name in fit.metadata.stan_vars if name in wanted}
            variables = {name: x.reshape(run.chains, run.draws, *x.shape[1:]) for name, x in pooled.items()}
            return Draws(variables, {name: values.T for name, values in fit.method_variables().items()})


def version() -> str:
    import cmdstanpy

    cmdstanpy.utils.get_logger().setLevel(logging.CRITICAL)
    found = cmdstanpy.cmdstan_version()
    if found is None:
        raise UserError(NOWHERE, "the cmdstan engine needs CmdStan, which was not found", _HOW_TO_GET_IT)
    if found < _OLDEST:
        problem = f"CmdStan {found[0]}.{found[1]} is too old: {_OLDEST[0]}.{_OLDEST[1]} or later is needed"
        raise UserError(NOWHERE, problem, _HOW_TO_GET_IT)
    return f"{found[0]}.{found[1]}"


def _compiled(code: str) -> Any:
    """Programs that differ only in their comments share an executable."""
    import cmdstanpy
    import filelock
    import platformdirs

    bare = "\n".join(filter(None, (re.sub(r"\s*//.*", "", line) for line in code.splitlines())))
    digest = hashlib.sha256(f"{version()} {cmdstanpy.cmdstan_path()} {bare}".encode()).hexdigest()[:24]
    source = platformdirs.user_cache_path("bayescli", ensure_exists=True) / "cmdstan" / f"model_{digest}.stan"
    source.parent.mkdir(exist_ok=True)
    with filelock.FileLock(source.with_suffix(".lock")):
        if not source.exists() or source.read_text() != bare:
            source.write_text(bare)
        try:
            return cmdstanpy.CmdStanModel(stan_file=source)
        except ValueError as error:
            problem = f"CmdStan could not compile the program:\n{str(error)[-600:]}"
            raise UserError(NOWHERE, problem, f"It needs make and a C++ compiler. {_HOW_TO_GET_IT}") from None
