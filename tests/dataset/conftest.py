import pytest

from bayescli.dataset.files import read_table
from bayescli.dataset.loading import load_dataset
from bayescli.dataset.newdata import build_cases
from bayescli.dataset.readers import delimited
from bayescli.errors import NOWHERE
from bayescli.spec.reader import read_spec
from bayescli.spec.tables import Source

PEOPLE = """\
age,party,town,score
20,Red,A,1
30,Blue,A,3
40,Red,B,NA
50,Green,B,7
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "people.csv").write_text(PEOPLE)
    return tmp_path


@pytest.fixture
def read(folder):
    """Reads a file, after writing it if its content is given."""

    def table(content=None, name="data.csv", **options):
        if content is not None:
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(Source(NOWHERE, folder / name, **options))

    return table


@pytest.fixture(params=["small", "large"])
def either_size(request, monkeypatch):
    """Large files have a reader of their own, which must give the same results."""
    if request.param == "large":
        monkeypatch.setattr(delimited, "SMALL_FILE_CHARACTERS", 110)


@pytest.fixture
def spec_with(folder):
    def spec(dataset, newdata="{}"):
        (folder / "spec.yaml").write_text(
            f"formula: y ~ x\ndataset: {dataset}\nnewdata: {newdata}\n", "utf-8"
        )
        return read_spec(folder / "spec.yaml")

    return spec


@pytest.fixture
def load(spec_with):
    return lambda steps="", path="people.csv": load_dataset(spec_with(f"{{path: {path}, {steps}}}").dataset)


@pytest.fixture
def case(spec_with):
    """The newdata table that is written so, for people.csv after these steps."""

    def cases(written, steps="", others=""):
        spec = spec_with(f"{{path: people.csv, {steps}}}", f"{{t: {written}, {others}}}")
        dataset = load_dataset(spec.dataset)
        return build_cases(spec.newdata, dataset, dataset.table)["t"].table

    return cases


@pytest.fixture
def cells():
    """A column as plain Python values. Like any use of it, this raises the column's fault."""

    def column(table, name):
        value = table.column(name, NOWHERE)
        if value.kind == "number":
            return [None if number != number else number for number in value.numbers.tolist()]
        return value.texts()

    return column
