import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bayescli.errors import UserError
from bayescli.workflow.stored.folder import Folder
from projects import contents, run_program, write_spec

OLD = {"a.csv": b"old a", "b.csv": b"old b", "plots/old.png": b"old"}
NEW = {"a.csv": b"new a", "b.csv": b"new b", "plots/new.png": b"new"}

# Dies, with no chance to tidy up, at the given change to the disk.
DYING = f"""
import os, sys
from pathlib import Path
import filelock
from bayescli.workflow.stored.folder import Folder
left = int(sys.argv[2])
def count(event, arguments):
    global left
    if event in ("open", "os.rename", "os.remove", "os.rmdir") and sys.argv[1] in str(arguments[0]):
        left -= 1
        if left < 0:
            os._exit(9)
sys.addaudithook(count)
Folder(Path(sys.argv[1]), [Path(sys.argv[1] + ".yaml")]).publish({NEW!r})
"""


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path / "out", [tmp_path / "out.yaml"])
    folder.publish(OLD)
    return folder


def test_stale_files_of_ours_go_and_all_others_stay(folder):
    mine = {"notes.txt": b"mine", "plots/mine.png": b"mine", "b.csv": b"edited by me"}
    for name, content in mine.items():
        (folder.path / name).write_bytes(content)
    folder.publish({"a.csv": b"new a"})
    assert contents(folder.path) == {"a.csv": b"new a", **mine}


def test_a_file_that_we_did_not_write_is_not_replaced(folder):
    (folder.path / "plots/new.png").write_bytes(b"mine")
    with pytest.raises(UserError, match="did not write"):
        folder.publish(NEW)
    assert contents(folder.path) == {**OLD, "plots/new.png": b"mine"}


def test_a_manifest_cannot_claim_files_outside_its_folder(folder, tmp_path):
    (tmp_path / "a.csv").write_bytes(OLD["a.csv"])
    path = folder.path / ".bayescli/manifest.json"
    manifest = json.loads(path.read_text())
    manifest["files"] |= dict.fromkeys(["../a.csv", str(tmp_path / "a.csv")], manifest["files"]["a.csv"])
    path.write_text(json.dumps(manifest))
    folder.publish(NEW)
    assert (tmp_path / "a.csv").exists()


def test_a_kill_at_any_step_leaves_the_old_files_or_the_new(folder):
    outcomes = []
    for step in range(1000):
        folder.publish(OLD)
        status = subprocess.run([sys.executable, "-c", DYING, str(folder.path), str(step)]).returncode
        assert all(content in (OLD.get(n), NEW.get(n)) for n, content in contents(folder.path).items())
        folder.manifest()
        assert contents(folder.path) in (OLD, NEW)
        outcomes.append(contents(folder.path) == NEW)
        if status != 9:
            break
    assert status == 0 and outcomes == sorted(outcomes) and 3 < sum(outcomes) < len(outcomes) - 3


@pytest.mark.parametrize(("method", "left"), [("write_bytes", OLD), ("unlink", NEW)])
def test_ctrl_c_leaves_one_whole_set_at_once(folder, monkeypatch, method, left):
    def interrupted(*_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, method, interrupted)
    with pytest.raises(KeyboardInterrupt):
        folder.publish(NEW)
    assert contents(folder.path) == left


def test_runs_at_once_never_mix(folder):
    def publish(number):
        folder.publish({f"{name}.csv": bytes([number]) * 10_000 for name in "abcdefgh"})

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(publish, range(12)))
    assert len(set(contents(folder.path).values())) == 1


def test_a_disk_that_fills_up_leaves_the_earlier_results(bayescli):
    resource = pytest.importorskip("resource")
    bayescli("fit", write_spec(), "--no-plots")
    before = contents("outputs")
    limited = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))  # noqa: E731
    ran = run_program("fit", "line.yaml", "--no-plots", "--seed", "2", preexec_fn=limited)
    assert ran.returncode == 2 and "cannot write" in ran.stderr and "Traceback" not in ran.stderr
    assert contents("outputs") == before and not Path("outputs/line/.bayescli/staging").exists()


def test_two_specs_of_one_name_do_not_share_a_folder(bayescli):
    first, second = write_spec("one/line.yaml"), write_spec("two/line.yaml", formula="y ~ x")
    assert "share an output folder" in bayescli("fit", first, second, status=2).stderr
    bayescli("fit", first, first, "--no-plots")
    before = contents("outputs")
    assert "holds the outputs of" in bayescli("fit", second, "--no-plots", status=2).stderr
    assert contents("outputs") == before
    shutil.rmtree("one")
    assert "has been replaced" in bayescli("fit", second, "--no-plots").stderr


def test_a_moved_project_keeps_its_saved_fit(bayescli, sampled):
    bayescli("fit", write_spec("here/line.yaml"), "--out", "here/outputs", "--no-plots")
    shutil.copytree("here", "there")
    bayescli("fit", "there/line.yaml", "--out", "there/outputs", "--no-plots")
    assert len(sampled) == 1


def test_a_fresh_clone_with_only_the_record_verifies_and_fits(bayescli):
    bayescli("fit", write_spec(), "--out", "first", "--no-plots")
    Path("outputs/line").mkdir(parents=True)
    shutil.copy("first/line/results.json", "outputs/line")
    bayescli("verify", "line.yaml")
    assert [path.name for path in Path("outputs/line").iterdir()] == ["results.json"]
    assert bayescli("fit", "line.yaml", "--no-plots").stderr == ""
    assert contents("outputs") == contents("first")


def test_another_programs_results_are_left_alone(bayescli):
    Path("outputs/line").mkdir(parents=True)
    Path("outputs/line/results.json").write_text('{"mine": 1}')
    assert "did not write" in bayescli("fit", write_spec(), "--no-plots", status=2).stderr
    assert contents("outputs/line") == {"results.json": b'{"mine": 1}'}
