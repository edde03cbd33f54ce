import pytest

from bayescli.dataset.loading import load_dataset
from bayescli.dataset.missing import complete_rows
from bayescli.errors import NOWHERE, UserError

STACKED = ".imp,.id,x\n0,1,1\n0,2,NA\n1,2,3\n1,1,1\n2,1,1\n2,2,7\n"


def test_steps_run_in_their_order_however_they_are_written(load, cells, folder):
    (folder / "towns.csv").write_text("town,size\nB,200\nA,100\n")
    dataset = load(
        "levels: {side: [Right, Left]}, derive: {side: party, gap: age - mean(age)},"
        "recode: {party: {Red: Left, Blue: Right}}, filter: 'size < 200 | party == \"Red\"',"
        "join: {path: towns.csv, by: town}"
    )
    assert cells(dataset.table, "gap") == [-10, 0, 10]
    assert cells(dataset.table, "side") == ["Left", "Right", "Left"]
    assert dataset.table.columns["side"].levels == ("Right", "Left")
    assert dataset.table.columns["party"].levels == ("Left", "Right")
    assert (dataset.rows_read, dataset.rows_filtered_out) == (4, 1)


def test_rows_written_in_the_spec(spec_with, cells):
    table = load_dataset(spec_with("{rows: {y: [1e5, null], vote: [No, None], n: 3}}").dataset).table
    assert [cells(table, name) for name in table.columns] == [[1e5, None], ["No", "None"], [3, 3]]


def test_a_filter_says_which_rows_it_could_not_decide(load):
    dataset = load("filter: score > 1")
    assert dataset.table.source_rows.tolist() == [2, 4]
    assert "drops row 3, for a missing value" in dataset.notes[0]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ("{1: 3, 3: 1}", [3, 1, None, 7]),
        ("{7: null, NA: 0}", [1, 3, 0, None]),
        ("{1: low, 3: low, 7: high}", ["low", "low", None, "high"]),
    ],
)
def test_recoding_numbers(load, cells, changes, expected):
    assert cells(load(f"recode: {{score: {changes}}}").table, "score") == expected


def test_labels_recoded_to_numbers_are_numbers(load, cells):
    assert cells(load("recode: {town: {A: 0, B: 1}}").table, "town") == [0, 0, 1, 1]


def test_levels_go_by_code_point_or_by_number(load, folder):
    (folder / "data.csv").write_text("g,n\nb,10\nZ,9\na,10\n")
    columns = load("derive: {n: factor(n)}", "data.csv").table.columns
    assert (columns["g"].levels, columns["n"].levels) == (("Z", "a", "b"), ("9", "10"))


def test_only_declared_levels_stay_without_rows(load):
    table = load("levels: {score: [7, 5, 3, 1]}, filter: age > 20").table
    table, dropped = complete_rows(table, ["score", "party"])
    assert table.columns["score"].levels == ("7", "5", "3", "1")
    assert table.columns["party"].levels == ("Blue", "Green")
    assert dropped == {"score": 1}


def test_missing_values_may_be_an_error(load):
    with pytest.raises(UserError, match='"score" in row 3'):
        complete_rows(load().table, ["age", "score"], refuse_at=NOWHERE)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("na: [n/a]", [1, 2, None]),
        ("recode: {x: {n/a: 0}}", [1, 2, 0]),
        ("filter: y < 3", [1, 2]),
        ("derive: {x: factor(x)}", ["1", "2", "n/a"]),
        ("levels: {x: [n/a, 1, 2]}", ["1", "2", "n/a"]),
    ],
)
def test_ways_to_mend_a_stray_cell(load, cells, folder, steps, expected):
    (folder / "data.csv").write_text("x,y\n1,1\n2,2\nn/a,3\n")
    assert cells(load(steps, "data.csv").table, "x") == expected


def test_a_derived_infinity_is_refused(load, cells):
    with pytest.raises(UserError, match="infinite in row 1"):
        cells(load("derive: {z: log(age - 20)}").table, "z")


@pytest.mark.parametrize("other", ["TREATED", "Treated.", "Ｔｒｅａｔｅｄ"])
@pytest.mark.parametrize("steps", ["", "filter: 'arm == \"Treated\"'"])
def test_labels_that_look_alike_are_pointed_out(load, folder, other, steps):
    (folder / "data.csv").write_text(f"arm,y\nTreated,1\n{other},2\nControl,3\n", "utf-8")
    (note,) = load(steps, "data.csv").notes_on(["arm"])
    assert "differ only in" in note and other in note
    assert not load(f"recode: {{arm: {{{other}: Treated}}}}", "data.csv").notes


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("filter: agee > 1", 'Did you mean "age"'),
        ("filter: age > 99", "leaves no rows"),
        ("filter: z > 0, derive: {z: age}", "filter runs before derive"),
        ("recode: {party: {Redd: x}}", 'Did you mean "Red"'),
        ("recode: {prty: {Red: x}}", 'Did you mean "party"'),
        ("levels: {party: [Red, Blue]}", 'also has "Green", in row 4'),
        ("levels: {party: [Red, Blue, Gren]}", 'Did you mean "Green"'),
        ("contrasts: {age: sum}", "holds no labels"),
        ("join: {path: people.csv, by: town}", 'town "A" in rows 1, 2'),
        ("imputations: party", "does not number the imputations"),
    ],
)
def test_mistakes_name_their_line(load, steps, message):
    with pytest.raises(UserError, match=rf"(?s)spec\.yaml:2: .*{message}"):
        load(steps)


def test_a_join_by_two_keys_keeps_rows_without_a_partner(load, cells, folder):
    (folder / "more.csv").write_text("town;age;rent\nB;50;2,5\nA;20;1,5\nA;50;9,5\n")
    dataset = load("join: {path: more.csv, by: [town, age]}")
    assert cells(dataset.table, "rent") == [1.5, None, None, 2.5]
    assert "nothing for rows 2, 3" in dataset.notes[0]


def test_stacked_imputations_are_aligned_and_share_their_statistics(load, cells, folder):
    (folder / "data.csv").write_text(STACKED)
    dataset = load("imputations: .imp, derive: {z: x - mean(x)}", "data.csv")
    assert [cells(table, "z") for table in dataset.imputed] == [[-2, 0], [-2, 4]]
    assert cells(dataset.original, "x") == [1, None]
    assert dataset.rows_read == 2
    assert {".imp", ".id", "rownames"} <= set(dataset.bookkeeping)


def test_a_filter_must_keep_the_same_rows_of_every_imputation(load, folder):
    (folder / "data.csv").write_text(STACKED)
    with pytest.raises(UserError, match="in some imputations only"):
        load("imputations: .imp, filter: x < 5", "data.csv")


def test_the_fingerprint_follows_the_values(load, folder):
    before = load().fingerprint
    people = folder / "people.csv"
    people.write_text(people.read_text().replace("20,", "20.0,"))
    assert load().fingerprint == before
    people.write_text(people.read_text().replace("20.0,", "20.000001,"))
    assert load().fingerprint != before
