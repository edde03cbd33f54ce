import math
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from bayescli.errors import UserError
from bayescli.progress import listening
from bayescli.workflow.pool import open_pool
from projects import PROGRAM, contents, line_data, write_data, write_spec


@pytest.fixture
def specs(bayescli):
    """The second fails in its worker, as nothing can be drawn from a flat prior."""
    data = line_data()
    data["x"][:5] = np.nan
    write_data(columns=data)
    return [
        write_spec("imputed.yaml", dataset={"path": "data.csv", "missing": {"impute": 3}}),
        write_spec("flat.yaml", priors={"x": "flat"}),
        write_spec(
            "logistic.yaml", formula="arm ~ x", family="bernoulli", questions={"q": "sum(predicted(data))"}
        ),
    ]


def assert_same_as_in_process(bayescli, specs, *options):
    for run in ([], ["--prior-only"]):
        ran = bayescli("fit", *specs, "--no-plots", "--out", "there", *run, *options, status=2 if run else 0)
    assert "flat.yaml:" in ran.stderr
    for run in ([], ["--prior-only"]):
        bayescli("fit", *specs, "--no-plots", "--out", "here", *run, status=None)
    assert contents("there") == contents("here") and len(list(Path("there").iterdir())) == 5


def test_local_processes_give_the_same_bytes_and_survive_a_failure(bayescli, specs):
    assert_same_as_in_process(bayescli, specs, "--jobs", 2)


def test_a_worker_that_dies_loses_only_its_own_task():
    with open_pool(jobs=2) as pool:
        before, dying, after = pool.start(math.sqrt, 4), pool.start(os._exit, 1), pool.start(math.sqrt, 9)
        with pytest.raises(UserError, match="killed"):
            dying()
        assert (before(), after(), pool.start(math.sqrt, 16)()) == (2, 3, 4)


@pytest.fixture
def scheduler(tmp_path_factory):
    """A real scheduler and two workers on loopback, in a folder that holds none of the test's files."""
    distributed = pytest.importorskip("distributed")
    elsewhere = tmp_path_factory.mktemp("cluster")
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    shared += ["--scheduler-file", "scheduler.json"]
    roles = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    with (elsewhere / "log").open("w") as log:
        processes = [
            subprocess.Popen([sys.executable, "-m", "dask", *role, *shared], cwd=elsewhere, stderr=log)
            for role in roles
        ]
    try:
        while not (elsewhere / "scheduler.json").exists():
            assert processes[0].poll() is None, (elsewhere / "log").read_text()
            time.sleep(0.1)
        with distributed.Client(scheduler_file=elsewhere / "scheduler.json", set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            client.processes = processes
            yield client
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_bytes_and_survives_a_failure(bayescli, specs, scheduler):
    assert_same_as_in_process(bayescli, specs, "--scheduler", scheduler.scheduler.address)
    executed = scheduler.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) == 10 and all(executed.values())


def test_a_scheduler_that_does_not_answer_is_a_plain_error(bayescli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("bayescli.workflow.pool.cluster._PATIENCE", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert "no Dask scheduler" in bayescli("fit", write_spec(), "--scheduler", address, status=2).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(
    ("victims", "how", "words"),
    [
        (slice(1), "SIGKILL", "was lost"),
        (slice(1), "SIGSTOP", "was lost"),
        (slice(1, 3), "SIGKILL", "no workers"),
    ],
)
@pytest.mark.slow
def test_a_cluster_that_fails_during_a_run_ends_it(scheduler, monkeypatch, victims, how, words):
    monkeypatch.setattr("bayescli.workflow.pool.cluster._GRACE", 2)
    address, heard = scheduler.scheduler.address, []
    scheduler.close()
    with listening(lambda stage, _: heard.append(stage)), open_pool(scheduler=address) as pool:
        tasks = [pool.start(time.sleep, 3) for _ in range(3)]
        for process in scheduler.processes[victims]:
            process.send_signal(getattr(signal, how))
        # Not a UserError, which calibrate would take for one failed simulation.
        for task in tasks:
            with pytest.raises(ConnectionError, match=words):
                task()
    assert any("no workers" in stage for stage in heard) == (words == "no workers")


def test_a_scheduler_of_another_version_is_a_plain_error(bayescli, scheduler):
    def refuse_clients(dask_scheduler):
        async def add_client(comm, **_):
            await comm.write([{"op": "stream-start", "error": "other versions"}])

        dask_scheduler.handlers["register-client"] = add_client

    scheduler.run_on_scheduler(refuse_clients)
    ran = bayescli("verify", write_spec(), "--scheduler", scheduler.scheduler.address, status=2)
    assert "same versions" in ran.stderr


def test_another_program_at_the_address_is_a_plain_error(bayescli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("bayescli.workflow.pool.cluster._PATIENCE", 1)
    with socket.create_server(("127.0.0.1", 0)) as server:

        def answer():
            with server.accept()[0] as connection:
                connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

        threading.Thread(target=answer, daemon=True).start()
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        assert address in bayescli("fit", write_spec(), "--scheduler", address, status=2).stderr


def test_a_schedulers_password_is_not_repeated(bayescli, monkeypatch):
    distributed = pytest.importorskip("distributed")

    def refuse(address, **_):
        raise OSError(f"Timed out trying to connect to {address}")

    monkeypatch.setattr(distributed, "Client", refuse)
    said = bayescli("fit", write_spec(), "--scheduler", "tls://me:SESAME@127.0.0.1:1", status=2).stderr
    assert "tls://127.0.0.1:1" in said and "SESAME" not in said


@pytest.mark.slow
def test_a_local_worker_says_how_far_its_fit_is(bayescli, monkeypatch):
    monkeypatch.setattr("bayescli.workflow.pool.processes._POLL_SECONDS", 0.001)
    heard = []
    with listening(lambda *told: heard.append(told)):
        bayescli("fit", write_spec(sampling={"draws": 20_000}), "--no-plots", "--jobs", 2)
    assert any(stage == "Fitting" and 0 < share < 1 for stage, share in heard)


@pytest.mark.slow
def test_a_lost_scheduler_gives_one_message_and_no_traceback(bayescli, scheduler):
    spec = write_spec(sampling={"draws": 20_000})
    command = [*PROGRAM, "fit", spec, "--scheduler", scheduler.scheduler.address]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        while run.poll() is None and not any(scheduler.processing().values()):
            time.sleep(0.02)
        scheduler.close()
        scheduler.processes[0].kill()
        said = run.communicate(timeout=120)[1]
    assert run.returncode == 2 and "was lost" in said and "Traceback" not in said
