"""No secret of an address, and no folder of this machine, in anything that may travel."""

import hashlib
import html
import re
from pathlib import Path

import pytest

from bayescli.privacy import without_folders, without_secrets
from bayescli.spec.reader import read_spec
from projects import read_json, run_program, write_data, write_spec

SECRET = "SESAME"


def everything_in(*folders):
    paths = [path for folder in folders for path in Path(folder).rglob("*")]
    return b"\n".join(path.name.encode() + (path.read_bytes() if path.is_file() else b"") for path in paths)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://host.test/a.csv", "https://host.test/a.csv"),
        ("see https://me:SESAME@host.test:81/a.csv.gz.", "see https://host.test:81/a.csv.gz."),
        ("https://SESAME@host.test/a.csv#SESAME", "https://host.test/a.csv"),
        ("https://me:SES@ME@host.test/a.csv", "https://host.test/a.csv"),
        ("https://host.test/a.csv?to=me@mail.test&key=SESAME/b.csv", "https://host.test/a.csv"),
        ("https://host.test/s/SESAME/a.csv;session=SESAME", "https://host.test/.../a.csv"),
        ("https://host.test/a.csv%3Fkey=SESAME", "https://host.test/.../a.csv"),
        ("https://host.test/get/SESAME", "https://host.test/..."),
        ("https://me:12/SESAME@host.test/a.csv", "https://..."),
        ('found "https://SESAME"', 'found "https://..."'),
        ('found "https://me:open SESAME@host.test/a.csv"', 'found "https://host.test/a.csv"'),
        ("https:/me:SESAME@host.test/a.csv", "https://host.test/a.csv"),
        ("me:SESAME@host.test/a.csv?key=SESAME", "host.test/a.csv"),
        ("tls://me:SESAME@[::1]:8786", "tls://[::1]:8786"),
        ("a.yaml:3: formula: y ~ a:b + c/d, or me@mail.test?", None),
    ],
)
def test_an_address_keeps_its_host_and_file(text, shown):
    assert without_secrets(text) == without_secrets(shown or text) == (shown or text)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/home/ann lee/a.yaml:2: there is no file /mnt/b.csv", ".../a.yaml:2: there is no file .../b.csv"),
        (r"C:\Users\ann\a.yaml: cannot read \\server\ann\b.csv", ".../a.yaml: cannot read .../b.csv"),
        ("specs/a.yaml: a / b / c, (a)/b/c, https://host.test/.../a.csv", None),
    ],
)
def test_a_path_keeps_its_name(text, shown):
    assert without_folders(text) == (shown or text)


@pytest.fixture
def downloaded(bayescli, tmp_path, monkeypatch):
    """Keys for a file that is at hand, so that nothing is asked of a network."""
    monkeypatch.setenv("BAYESCLI_DATA", str(tmp_path / "at hand"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def keys(name, columns=None):
        write_data(path := tmp_path / "at hand" / name, columns)
        url = f"https://me:{SECRET}@host.test/{SECRET}/{name}?key={SECRET}#{SECRET}"
        return {"url": url, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}

    return keys


def test_no_output_holds_a_secret(bayescli, downloaded):
    dataset = downloaded("main.csv")
    dataset["join"] = [{**downloaded("arms.csv", {"arm": ["a", "b"], "dose": [1, 2]}), "by": "arm"}]
    newdata = {"new": {"file": downloaded("new.csv", {"x": [1, 2], "arm": ["a", "b"]})}}
    title = f"From {dataset['url']}, as in https://journal.test/10/20"
    questions = {"q": {"ask": "expected(new)", "title": title}}
    write_spec("base.yaml", dataset=dataset, newdata=newdata, questions=questions, title=title)
    Path("heir.yaml").write_text(f"extends: base.yaml  # {dataset['url']}\nformula: y ~ x + dose\n")
    commands = ["fit heir.yaml", "compare base.yaml heir.yaml", "explain heir.yaml", "describe heir.yaml"]
    said = [bayescli(*command.split()) for command in commands]
    assert SECRET not in str(said) and SECRET.encode() not in everything_in("outputs", "cache")
    report = Path("outputs/heir/report.html").read_text(encoding="utf-8")
    assert "url: https://host.test/.../arms.csv" in report and "https://journal.test/10/20" in report

    # The spec in the report still finds the files, and is the same spec.
    Path("copy.yaml").write_text(html.unescape(re.findall(r"(?s)<code>(.*?)</code>", report)[-2]))
    bayescli("fit", "copy.yaml", "--no-plots")
    first, second = (read_json(f"outputs/{name}/results.json") for name in ("heir", "copy"))
    assert first["record"] == second["record"]


def test_an_address_that_is_a_label_stays_in_the_hashed_spec(bayescli):
    page = "https://host.test/a/b?page=2"
    spec = write_spec(newdata={"t": {"url": page, "title": page, "path": "/a/b"}})
    merged = read_spec(Path(spec)).merged
    assert merged.count(page) == 2 and "/a/b\n" in merged


@pytest.mark.parametrize(
    "line",
    [
        "dataset: https://me:SESAME@host.test/a.csv",
        f"dataset: https://SESAME{'x' * 80}@host.test/a.csv",
        "dataset: host.test/a.csv?key=SESAME",
        "dataset: {url: 'ftp://me:SESAME@host.test/a.csv'}",
        "dataset: {https://me:SESAME@host.test/a.csv}",
        "dataset: {url: 'https://host.test/a.csv?key=SESAME', sha256: [}",
        f"dataset: {{url: 'https://host.test/a.csv?key={'SESAME' * 40}' sha256: 1}}",
        "dataset: @a.csv  # from https://host.test/SESAME/a.csv",
        "extends: https://host.test/a.yaml?key=SESAME",
    ],
)
def test_no_refusal_holds_a_secret(bayescli, line):
    Path("s.yaml").write_text(f"formula: y ~ x\n{line}\n")
    said = [
        bayescli("fit", "s.yaml", "--json", status=2),
        bayescli("verify", "s.yaml", "--junit", "v", status=2),
    ]
    assert "s.yaml:2" in said[0].stderr and SECRET not in f"{said}{Path('v').read_text()}"


def test_the_caret_still_points_at_the_mistake(bayescli):
    Path("s.yaml").write_text("dataset: {url: 'https://me:SESAME@host.test/a.csv' , sha256: @}\n")
    _, line, caret, *_ = bayescli("explain", "s.yaml", status=2).stderr.split("\n")
    assert line[caret.index("^")] == "@"


@pytest.mark.parametrize("command", ["describe URL", "fit URL URL2 --json", "schema URL", "fit a --seed URL"])
def test_an_address_on_the_command_line_is_not_repeated(bayescli, command):
    ran = run_program(*command.replace("URL", f"https://me:{SECRET}@host.test/a?key={SECRET}").split())
    assert ran.returncode == 2 and "host.test" in ran.stderr and SECRET not in ran.stdout + ran.stderr


def test_no_output_names_a_folder_of_this_machine(bayescli, tmp_path):
    private = tmp_path / "ann lee"
    write_data(private / "arms.csv", {"arm": ["a", "b"], "dose": [1, 2]})
    climbing = "../" * len(private.parts) + (private / "data.csv").relative_to(private.anchor).as_posix()
    dataset = {"path": str(private / "data.csv"), "join": {"path": str(private / "arms.csv"), "by": "arm"}}
    good = write_spec(private / "good.yaml", dataset=dataset, newdata={"t": {"file": climbing}})
    bad = write_spec(private / "bad.yaml", dataset=str(private / "absent.csv"))
    printed = bayescli("fit", good, bad, "--json", "--out", private / "outputs", status=2).stdout
    Path("elsewhere").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir("elsewhere")
        options = ["--junit", "v.xml", "--markdown", "v.md", "--out", private / "outputs"]
        bayescli("verify", good, bad, *options, status=2)
    assert "absent.csv" in printed and str(tmp_path) not in printed
    assert b"good.yaml" in (found := everything_in(private / "outputs", "elsewhere"))
    assert b"ann lee" not in found and tmp_path.name.encode() not in found


def test_a_far_spec_owns_its_folder_without_being_named(tmp_path, monkeypatch):
    from bayescli.errors import UserError
    from bayescli.workflow.stored.folder import Folder

    far = Path(pytest.__file__).resolve()
    if far.parts[:2] == tmp_path.resolve().parts[:2]:
        pytest.skip("needs a file under another top folder")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = Folder(tmp_path / "out", [far])
    folder.publish({"a": b"1"})
    folder.check()
    assert folder.is_owned(folder.manifest()) and far.parent.name.encode() not in everything_in(folder.path)
    with pytest.raises(UserError, match="holds the outputs of"):
        Folder(folder.path, [tmp_path]).check()
