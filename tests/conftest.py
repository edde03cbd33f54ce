import os
from dataclasses import dataclass

import pytest
from click.testing import CliRunner

from bayescli import use_one_thread
from bayescli.commands.app import app

use_one_thread()  # as the program does, so that draws are the same here and in its workers


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("BAYESCLI_SLOW_TESTS"):
        pytest.skip("slow: set BAYESCLI_SLOW_TESTS=1 to run it, as CI does")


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


@pytest.fixture
def sampled(monkeypatch):
    """The settings of every fit that is sampled in this process from now on."""
    from bayescli.fitting import sampling

    calls, fit_model = [], sampling.fit_model

    def counting(model, settings, *others, **named):
        calls.append(settings)
        return fit_model(model, settings, *others, **named)

    monkeypatch.setattr(sampling, "fit_model", counting)
    return calls
