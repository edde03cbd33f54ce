import os
from dataclasses import dataclass

# As the program itself does before NumPy loads, so that its draws are the same here and in subprocesses.
for library in ("OPENBLAS", "OMP", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")

import pytest  # noqa: E402
from click.testing import CliRunner  # noqa: E402

from bayescli.commands.app import app  # noqa: E402


@dataclass(frozen=True)
class Ran:
    status: int
    stdout: str
    stderr: str


@pytest.fixture
def bayescli(tmp_path, monkeypatch):
    """Runs the command line in this process, with `tmp_path` as the working folder.

    `bayescli("fit", "a.yaml")` asserts exit status 0. Pass `status=2` for another, or `status=None` for any.
    """
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
        assert status in (None, result.exit_code), f"exit {result.exit_code}\n{result.output}"
        return Ran(result.exit_code, result.stdout, result.stderr)

    return run
