"""Only a difference gives the status 1, and a long run is never silent."""

import os
import re
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import pytest

from bayescli.commands import console
from bayescli.commands.app import app, run
from bayescli.progress import listening, part_of_whole, report, tracked
from projects import PROGRAM, line_data, run_program, write_data, write_spec

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full or Linux's exit handlers")


def in_shell(arguments):
    return subprocess.run(["sh", "-c", f'"$@" {arguments}', "sh", *PROGRAM], capture_output=True, text=True)


def with_schema_doing(statement, **options):
    program = (
        "import bayescli.__main__, bayescli.spec.spec_shape as schema\n"
        f"def failing():\n    {statement}\n"
        "schema.json_schema = failing\nbayescli.__main__.main()"
    )
    return subprocess.run(
        [sys.executable, "-c", program, "schema"], capture_output=True, text=True, **options
    )


@posix
def test_closed_streams_change_no_status(bayescli):
    write_spec()
    assert in_shell("fit line.yaml --no-plots <&- >&- 2>&-").returncode == 0
    assert "AGREES" in in_shell("verify line.yaml 2>&-").stdout
    assert [in_shell(f"{each} 2>&-").returncode for each in ("fit absent.yaml", "fit --what")] == [2, 2]
    write_spec(priors={"x": "normal(9, 0.01)"})
    assert in_shell("verify line.yaml >&- 2>&-").returncode == 1


@pytest.mark.parametrize(
    ("arguments", "status"),
    [("--help", 0), ("fit --help", 0), ("--version", 0), ("schema", 0), ("fit absent.yaml", 2), ("fitt", 2)],
)
def test_a_reader_that_has_left_changes_no_status(arguments, status):
    reading, writing = os.pipe()
    os.close(reading)
    ran = subprocess.run([*PROGRAM, *arguments.split()], stdout=writing, stderr=writing)
    os.close(writing)
    assert ran.returncode == status


@linux
@pytest.mark.parametrize("arguments", ["schema", "--version"])
def test_a_result_that_cannot_be_written_is_a_failure(arguments):
    ran = in_shell(f"{arguments} >/dev/full")
    assert (ran.returncode, ran.stderr) == (2, "the standard output: No space left on device\n")


@pytest.mark.parametrize(
    ("statement", "status", "words"),
    [
        ("1 / 0", 2, "in bayescli.commands.schema, line"),
        ("raise EOFError('cut short')", 2, "cut short"),
        ("raise BrokenPipeError(32, 'Broken pipe')", 2, "Broken pipe"),
        ("raise GeneratorExit", 2, "GeneratorExit"),
        ("raise SystemExit(1)", 2, "SystemExit"),
        ("bytearray(2**62)", 2, "out of memory"),
        ("raise ValueError('https://me:SESAME@host.test/a.csv in /home/SESAME/b')", 2, "a.csv in .../b"),
        ("raise KeyboardInterrupt", 130, "Interrupted"),
        pytest.param("import ctypes; ctypes.CDLL(None).exit(1)", 2, "", marks=linux),
    ],
)
def test_no_failure_gives_1_or_a_traceback(statement, status, words):
    ran = with_schema_doing(statement)
    assert ran.returncode == status and words in ran.stderr
    assert not re.search("Traceback|SESAME", ran.stderr)


def test_a_traceback_can_be_asked_for():
    ran = with_schema_doing("1 / 0", env={**os.environ, "BAYESCLI_TRACEBACK": "1"})
    assert ran.returncode == 2 and "in failing" in ran.stderr


def test_a_broken_library_is_a_plain_failure(bayescli):
    Path("click.py").write_text("raise ImportError('half installed')")
    ran = run_program("schema")
    assert ran.returncode == 2 and "half installed" in ran.stderr and "Traceback" not in ran.stderr


def test_on_windows_only_paths_are_expanded(bayescli, monkeypatch, tmp_path):
    monkeypatch.setattr("click.core.os", SimpleNamespace(**{**vars(os), "name": "nt"}))
    monkeypatch.setattr("bayescli.commands.options._SHELL_EXPANDS", False)
    monkeypatch.setattr(os.path, "expandvars", __import__("ntpath").expandvars)
    for name, value in {"x": "wrong", "HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    specs = [Path(write_spec(name)) for name in ("a.yaml", "b.yaml", "[a].yml")]

    def parsed(command, *arguments):
        seen = {}
        monkeypatch.setattr(app.get_command(None, command), "callback", lambda **given: seen.update(given))
        monkeypatch.setattr(sys, "argv", ["bayescli", command, *arguments])
        assert run() == 0
        return seen

    for expression in ("mean(t$x) %% 2", "a*"):
        asked = parsed("ask", "~/a.yaml", expression)
        assert (asked["path"], asked["expression"]) == (tmp_path / "a.yaml", expression)
    assert parsed("fit", "*.yaml", "[a].yml", "none*")["paths"] == (*specs, Path("none*"))


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(console, "monotonic", lambda: clock.now)
    return clock


def test_the_time_left_follows_the_pace_of_this_stage(clock):
    pace = console.Pace()
    pace("Tuning", 0)
    clock.now = 50
    assert pace.line() == "[50 s] Tuning: the time left is not known yet."
    pace("Sampling", 0.1)
    clock.now = 110
    pace("Sampling", 0.2)
    assert pace.line() == "[2 min] Sampling: 20% done, about 8 min left."


def test_the_time_left_covers_every_spec(clock):
    with listening(pace := console.Pace()):
        for number in range(2):
            with part_of_whole("a.yaml", number, 4):
                for stage, share in [("Tuning", 0), ("Sampling", 1), ("Answering", 0)]:
                    clock.now += 20 * share
                    report(stage, share)
    assert pace.line() == "[40 s] Answering, for a.yaml (2 of 4): 50% done, about 40 s left."


def test_lines_come_while_the_work_is_busy(monkeypatch):
    lines = []
    monkeypatch.setattr(console, "complain", lines.append)
    monkeypatch.setattr(console, "_FIRST_LINE", 0.01)
    monkeypatch.setattr(console, "_BETWEEN_LINES", 0.01)
    with console.progress_lines():
        for item in tracked("Counting", range(4)):
            for _ in range(3000):
                if any(f"Counting: {item / 4:.0%} done" in line for line in lines) or not item:
                    break
                time.sleep(0.01)
    assert {"25", "50", "75"} <= set(re.findall(r"(\d+)% done, about \d+ s left", " ".join(lines)))


@pytest.mark.parametrize(
    ("command", "stage"),
    [
        ("fit a.yaml --no-plots --force", "Sampling"),
        ("verify a.yaml", "Sampling"),
        ("predict a.yaml many.csv", "Answering"),
        ("compare a.yaml b.yaml --cv kfold --no-plots", "refitting"),
        ("calibrate a.yaml --simulations 20 --no-plots", "simulated"),
    ],
)
def test_long_commands_report_their_share_without_a_terminal(bayescli, command, stage):
    bayescli("fit", write_spec("a.yaml"), "--no-plots")
    write_spec("b.yaml", formula="y ~ x")
    write_data("many.csv", line_data(3000))
    heard = []
    with listening(lambda *told: heard.append(told)):
        ran = bayescli(*command.split())
    assert any(stage in name and 0 < share < 1 for name, share in heard) and "Iteration" not in ran.stdout


@pytest.mark.slow
def test_a_large_grid_is_read_back_in_little_more_memory_than_it_takes(bayescli):
    rows, grid = 20_000, {"x": {"from": 0, "to": 1, "points": 20_000}, "arm": "a"}
    write_spec(newdata={"g": {"grid": grid}}, questions={"q": "expected(g)"})
    bayescli("fit", "line.yaml", "--no-plots")
    tracemalloc.start()
    try:
        assert "Reused" in bayescli("fit", "line.yaml", "--no-plots").stdout
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2500 * rows
