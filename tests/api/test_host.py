"""bayescli as a guest in someone else's process."""

import html
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import bayescli as api


def run(script, folder):
    """In a new process, whose BLAS is left to use every core."""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    (folder / "script.py").write_text(script)
    ran = subprocess.run(
        [sys.executable, "script.py"],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (ran.returncode, ran.stderr) == (0, "")
    assert [path.name for path in folder.iterdir()] == ["script.py"]
    return ran.stdout


def test_importing_loads_nothing(tmp_path):
    script = "import os, sys\nbefore = set(sys.modules)\nimport bayescli\nprint(set(sys.modules) - before)"
    assert run(script, tmp_path) == "{'bayescli'}\n"


THREADS = """
import sys
from concurrent.futures import ThreadPoolExecutor
import bayescli

print("once")
data = {"x": [n % 7 for n in range(48)], "g": list("abcdef") * 8}
data["y"] = [n % 6 + n % 7 * (1 + n % 3) + n * n % 5 for n in range(48)]
stdout = sys.stdout

def fit(chains=2):
    stages = []
    def progress(stage, share):
        assert sys.stdout is stdout
        stages.append((stage, share))
    spec = {"formula": "y ~ x + (x | g)", "sampling": {"adapt_delta": 0.95, "warmup": 100}}
    found = bayescli.fit(spec, data, chains=chains, draws=100, progress=progress)
    assert ("Sampling", 1) in stages
    return found.draws()

import warnings
warnings.simplefilter("ignore", UserWarning)
with ThreadPoolExecutor(2) as first_use:
    draws = list(first_use.map(fit, [2, 2]))
with ThreadPoolExecutor(2) as later:
    lone, again = later.map(fit, [1, 2])
print(all(each.equals(draws[0]) for each in [*draws, again, fit()]), len(lone))
"""


@pytest.mark.slow
def test_any_thread_gives_the_same_draws_after_the_first_has_ended(tmp_path):
    assert run(THREADS, tmp_path) == "once\nTrue 100\n"


SETTINGS = """
import csv, gc, os, signal, sys, warnings
import matplotlib, numpy as np, scipy.linalg, scipy.special, threadpoolctl
import bayescli

def blas():
    return [each["num_threads"] for each in threadpoolctl.threadpool_info()]

def settings():
    return (
        dict(os.environ), os.getcwd(), signal.getsignal(signal.SIGINT), gc.get_threshold(), sys.stdout,
        sys.getswitchinterval(), dict.copy(matplotlib.rcParams), np.geterr(), np.get_printoptions(),
        list(warnings.filters), csv.field_size_limit(), blas(), np.random.get_state()[1].tolist(),
    )

matplotlib.rcParams.update({"font.size": 31, "text.usetex": True})
threadpoolctl.threadpool_limits(2)
np.seterr(all="raise")
before, during = settings(), set()
fit = bayescli.fit(PATH, progress=lambda *_: during.update(blas()))
fit.report()
print(settings() == before, during, "pandas" in sys.modules)
"""


@pytest.mark.slow
def test_a_fit_and_its_report_leave_the_process_as_it_was(tmp_path):
    path = Path(api.__file__).parent / "example" / "cars.yaml"
    assert run(f"PATH = {str(path)!r}{SETTINGS}", tmp_path) == "True {1} False\n"


def test_a_blas_that_is_imported_later_is_held_to_one_thread_too(tmp_path):
    script = """
import threadpoolctl
from bayescli.api.host import as_a_command
with as_a_command():
    import scipy.linalg
    print({each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"})
"""
    assert run(script, tmp_path) == "{1}\n"


@pytest.mark.parametrize("share", [0.1, 1])
def test_ctrl_c_stops_a_fit_even_as_sampling_ends(frame, share):
    def press(stage, done):
        if stage == "Sampling" and done >= share and not pressed:
            pressed.append(stage)
            signal.raise_signal(signal.SIGINT)

    pressed, handler = [], signal.getsignal(signal.SIGINT)
    assert threading.current_thread() is threading.main_thread()
    with pytest.raises(KeyboardInterrupt):
        api.fit({"formula": "y ~ x"}, frame, progress=press)
    assert signal.getsignal(signal.SIGINT) is handler


def test_failed_sampling_warns_at_the_callers_line(frame, tmp_path):
    with pytest.warns(api.SamplingWarning, match="Do not rely on this fit") as caught:
        fit = api.fit({"formula": "y ~ x", "sampling": {"warmup": 1, "max_treedepth": 1}}, frame, draws=10)
    assert [each.filename for each in caught] == [__file__]
    assert fit.problems and "failed its checks" in repr(fit)
    fit.save(tmp_path / "bad.nc")
    with pytest.warns(api.SamplingWarning):
        api.load(tmp_path / "bad.nc")


@pytest.mark.slow
def test_a_notebook_gets_the_report_in_a_frame_of_its_own(line, tmp_path):
    inside = re.fullmatch(r'<iframe [^<>]*\bsandbox [^<>]*srcdoc="([^<>"]*)"></iframe>', line._repr_html_())
    assert html.unescape(inside[1]).replace('<base href="about:srcdoc">', "") == line.report()
    assert line.report(tmp_path / "a.html") is None  # or a notebook would print all of it
    assert (tmp_path / "a.html").read_text(encoding="utf-8") == line.report()
    assert "a table that was given in Python" in line.report()
