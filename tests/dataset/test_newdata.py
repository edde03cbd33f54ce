import pytest

from bayescli.errors import UserError


def test_cells_mean_what_their_column_needs(case, cells):
    steps = "recode: {party: {Red: No}}, levels: {score: [1, 3, 7]}, derive: {old: age > 35}"
    table = case("{age: 1e2, party: No, score: 3.0, old: yes}", steps)
    assert [cells(table, name) for name in table.columns] == [[100], ["No"], ["3"], ["TRUE"]]


def test_labels_keep_the_order_of_the_data_with_new_ones_last(case):
    assert case("{party: [Amber, Red]}").columns["party"].levels == ("Blue", "Green", "Red", "Amber")


def test_a_grid_varies_its_last_column_fastest(case, cells):
    table = case("{grid: {age: {from: 0, to: 0.3, points: 4}, town: all}}")
    assert cells(table, "age") == [0, 0, 0.1, 0.1, 0.2, 0.2, 0.3, 0.3]
    assert cells(table, "town") == ["A", "B"] * 4


def test_repeat_copies_the_whole_table(case, cells):
    assert cells(case("{rows: {age: [1, 2]}, repeat: 2}"), "age") == [1, 2, 1, 2]


def test_derived_columns_use_the_statistics_of_the_filtered_data(case, cells):
    steps = "filter: age < 50, derive: {z: scale(age), gap: 'age - mean(age, by = town)'}"
    table = case("{age: [30, 60], town: [A, B]}", steps)
    assert cells(table, "z") == [0, 3]
    assert cells(table, "gap") == [5, 20]


def test_a_derived_column_may_be_given_itself(case, cells):
    table = case("{z: 2}", "derive: {z: scale(age), square: z^2}")
    assert cells(table, "square") == [4]
    assert "age" not in table


def test_an_overwritten_column_is_given_in_its_final_form(case, cells):
    table = case("{age: 4}", "derive: {age: age / 10, twice: 2 * age}")
    assert (cells(table, "age"), cells(table, "twice")) == ([4], [8])


def test_filter_runs_before_set_and_derived_columns_follow(case, cells):
    table = case("{from: data, filter: age > 30, set: {age: 5}}", "derive: {gap: age - mean(age)}")
    assert table.source_rows.tolist() == [3, 4]
    assert cells(table, "gap") == [-30, -30]


def test_joined_columns_follow_their_key(case, cells, folder):
    (folder / "towns.csv").write_text("town,size\nA,100\nB,200\nC,300\n")
    steps = "join: {path: towns.csv, by: town}, recode: {town: {A: Ayr}}, derive: {half: size / 2}"
    assert cells(case("{town: [C, Ayr]}", steps), "half") == [150, 50]
    assert cells(case("{from: data, set: {town: B}}", steps), "size") == [200] * 4


def test_a_file_is_read_like_the_data(case, cells, folder):
    (folder / "new.csv").write_text("score;age;n\n03;20,5;12\n")
    table = case("{file: new.csv}", "levels: {score: [1, 3, 7]}, derive: {twice: 2 * age}")
    assert [cells(table, name) for name in ("score", "twice", "n")] == [["3"], [41], [12]]


def test_a_table_may_start_from_a_later_one(case, cells):
    table = case("{from: u, set: {town: B}}", others="u: {age: [1, 2], town: A}")
    assert (cells(table, "age"), cells(table, "town")) == ([1, 2], ["B", "B"])


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("{age: n/a}", '"n/a" will not do in the column "age"'),
        ("{age: 30, twice: 1}", '"twice" does not follow from "age"'),
        ("{from: dta}", 'Did you mean "data"'),
        ("{from: t}", "starts from itself"),
        ("{from: data, set: {pty: Red}}", 'Did you mean "party"'),
        ("{from: data, set: {faction: Red}}", 'no column "faction"'),
        ("{grid: {party: {from: Blue, to: Red}}}", "cannot run from Blue to Red"),
        ("{grid: {age: {from: 0, to: 1, points: 900000}, town: all}}", "above the limit"),
    ],
)
def test_mistakes_name_their_line(case, written, message):
    with pytest.raises(UserError, match=rf"(?s)spec\.yaml:3: .*{message}"):
        case(written, "derive: {twice: 2 * age}")


@pytest.mark.parametrize("written", ["{file: people.csv}", "{town: [A, A, B, B]}"])
def test_a_key_without_a_partner_gets_what_fills_the_gaps(case, cells, folder, written):
    (folder / "fairs.csv").write_text("town,fair,stalls\nA,spring,12\n")
    steps = "join: {path: fairs.csv, by: town}, recode: {fair: {NA: none}}"
    table = case(written, steps + ', derive: {stalls: "ifelse(is.na(stalls), 0, stalls)"}')
    assert cells(table, "fair") == ["spring", "spring", "none", "none"]
    assert cells(table, "stalls") == [12, 12, 0, 0]


def test_the_datasets_own_file_goes_through_its_steps(case, cells):
    steps = "filter: age < 50, recode: {party: {Red: Left}}, derive: {age: age - mean(age)}"
    table = case("{file: people.csv}", steps)
    assert cells(table, "party") == ["Left", "Blue", "Left", "Green"]
    assert cells(table, "age") == [-10, 0, 10, 20]


@pytest.mark.parametrize(
    ("ends", "by", "expected"),
    [
        ("0 0.3", "0.1", [0, 0.1, 0.2, 0.3]),
        ("10 3", "3", [10, 7, 4]),
        ("2024-02-26 2024-03-12", "week", "2024-02-26 2024-03-04 2024-03-11"),
        ("2024-02-28 2024-03-01", "2", "2024-02-28 2024-03-01"),
        ("2024-01-30 2024-04-29", "month", "2024-01-30 2024-02-29 2024-03-30"),
        ("2024-06-30 2024-12-31", "3 months", "2024-06-30 2024-09-30 2024-12-31"),
        ("2024-03-01 2022-03-01", "year", "2024-03-01 2023-03-01 2022-03-01"),
    ],
)
def test_a_range_by_steps(case, cells, ends, by, expected):
    start, stop = ends.split()
    table = case(f"{{grid: {{v: {{from: {start}, to: {stop}, by: {by}}}}}}}")
    assert cells(table, "v") == (expected.split() if isinstance(expected, str) else expected)


def test_months_keep_to_the_day_of_the_data(case, cells, folder):
    (folder / "people.csv").write_text("day,y\n2022-12-28,1\n2023-01-28,2\n")
    table = case("{grid: {day: {from: 2023-02-28, to: 2023-03-31, by: month}}}")
    assert cells(table, "day") == ["2023-02-28", "2023-03-28"]


def test_cross_gives_each_row_every_combination(case, cells):
    table = case(
        "{from: data, filter: age < 35, cross: {town: all, score: [1, 2]}}", "derive: {a: age * score}"
    )
    assert cells(table, "town") == ["A", "A", "B", "B"] * 2
    assert cells(table, "a") == [20, 40, 20, 40, 30, 60, 30, 60]


@pytest.mark.parametrize(
    ("changes", "name", "expected"),
    [
        ("age: age * 1.5", "double", [60, 90]),
        ("age: mean(age)", "age", [25, 25]),
        ("age: age + 1, score: double", "score", [42, 62]),
        ("age: new-person", "age", ["new-person"] * 2),
        ("age: -1e3", "age", [-1000] * 2),
        ("town: age", "town", ["age"] * 2),
    ],
)
def test_set_takes_an_expression_for_numbers(case, cells, changes, name, expected):
    table = case(f"{{from: data, filter: age < 35, set: {{{changes}}}}}", "derive: {double: 2 * age}")
    assert cells(table, name) == expected


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("{from: data, set: {age: aeg * 2}}", 'Did you mean "age"'),
        ("{from: data, set: {age: age *}}", "ends too soon"),
        ("{from: data, set: {age: town}}", "gives labels"),
        ("{from: data, set: {age: age / 0}}", "infinite"),
        ("{from: data, cross: {twon: [A]}}", 'Did you mean "town"'),
        ("{from: data, cross: {age: {from: 1, to: 300000, by: 1}}}", "above the limit"),
        ("{grid: {age: {from: 0, to: 1, by: 1e-300}}}", "above the limit"),
        ("{grid: {age: {from: 0, to: 9, by: month}}}", "not a step"),
        ("{grid: {age: {from: 0, to: 9, by: 0}}}", "not a step"),
        ("{grid: {age: {from: 0, to: 9, by: 1, points: 3}}}", "both"),
    ],
)
def test_mistakes_in_set_cross_and_by(case, written, message):
    with pytest.raises(UserError, match=message):
        case(written)
