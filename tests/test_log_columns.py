"""What `read_log` makes of a log's design: its layout, names, times, trials, users and unread columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import command

import regretless as rl
from regretless.offline.policies import whole_rows
from regretless.readers import parts


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(parts, "CELLS_AT_ONCE", 200)


def saved(folder, text, name="log.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def decisions(log):
    return [(log.arms[arm], reward) for arm, reward in zip(log.arm, log.reward.tolist(), strict=True)]


@pytest.mark.parametrize("between", [",", ";", "\t", "|", " ", "  \t "], ids=repr)
def test_columns_may_have_numbers_and_no_names(tmp_path, between):
    path = saved(tmp_path, "2 0 5 0\n10 1 7 3\n\n2 1 6 0\n".replace(" ", between))
    delimiter = " " if len(between) > 1 else None
    log = rl.read_log(path, header=False, arm=0, reward=1, context=[2, -1], categories=3, delimiter=delimiter)
    assert decisions(log) == [("2", 0), ("10", 1), ("2", 1)]
    assert list(log.context)[1] == {"x2": 7, "x3": "3"}
    assert [(row[2], row.x3) for row in whole_rows(log)] == [(5, 0), (7, 3), (6, 0)]
    for names in ({}, {"arm": 0, "reward": 1}):
        with pytest.raises(rl.InputError, match="header=False"):
            rl.read_log(path, **names)


def test_a_title_does_not_make_spaces_the_delimiter(tmp_path):
    text = "Export of arm reward probability\narm,reward,when\n" + "big red,1,2027-01-01 10:00\n" * 3
    assert decisions(rl.read_log(saved(tmp_path, text))) == [("big red", 1)] * 3
    assert decisions(rl.read_log(saved(tmp_path, "Item,Paid\na,2\n"), arm=0, reward=-1)) == [("a", 2)]


def test_a_last_column_may_be_mostly_blank_but_a_row_may_not_grow(tmp_path):
    options = {"header": False, "arm": 0, "reward": 1}
    assert len(rl.read_log(saved(tmp_path, "a,1,\nb,0,\na,1,\nb,1,note\n"), **options)) == 4
    with pytest.raises(rl.InputError, match="row 4 has more cells"):
        rl.read_log(saved(tmp_path, "a,1\nb,0\na,1\nb,1,5\n"), **options)


def test_a_missing_cell_among_spaces_does_not_shift_the_others(tmp_path):
    with pytest.raises(rl.InputError, match="row 3 has fewer than 3 cells"):
        rl.read_log(saved(tmp_path, "1 0 5\n2 1 5\n2   5\n1 1 4\n"), header=False, arm=0, reward=1)


def test_each_arm_may_have_its_own_file_sheet_table_or_list(tmp_path):
    old, new = pd.DataFrame({"reward": [0, 1.5], "age": 30}), pd.DataFrame({"Age": [40], "Reward": [2]})
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as writer:
        old.to_excel(writer, sheet_name="A", index=False)
        new.to_excel(writer, sheet_name="B", index=False)
    files = {"old": saved(tmp_path, "reward\n0\n1,5\n\n", "a"), "new": saved(tmp_path, new.to_csv(), "b")}
    for log in (
        rl.read_log(files),
        rl.read_log({"old": old, "new": pl.DataFrame(new.to_dict("list"))}),
        rl.read_log({"old": [0, 1.5], "new": np.array([2])}),
        rl.read_log(book, sheet={"old": "A", "new": "B"}),
    ):
        assert (log.arms, decisions(log)) == (("old", "new"), [("old", 0), ("old", 1.5), ("new", 2)])
        assert [row.arm for row in whole_rows(log)] == ["old", "old", "new"]
    for source, options, message in (
        (files, {"in_order": True}, "time="),
        ({"old": old, "new": new.assign(Reward="x")}, {}, "the table of 'new': row 0"),
        ({"old": [1, None], "new": [1]}, {}, "missing"),
        ({"old": saved(tmp_path, "reward\n1\n\n2\n\n"), "new": new}, {}, "row 3.*pending=0"),
        ({"old": old.assign(arm=["old", "new"]), "new": new}, {}, "several arms"),
        ({"old": old, "new": new[:0]}, {}, "no rows"),
        ({"arm": ["a"], "reward": [1]}, {}, "DataFrame"),
        (book, {}, "sheet={'A': 'A', 'B': 'B'}"),
    ):
        with pytest.raises(rl.InputError, match=message):
            rl.read_log(source, **options)


@pytest.mark.parametrize("stray", ["New", "new.", "ｎｅｗ", "'new'", "néw", "new\u200b "])
def test_a_stray_spelling_is_no_third_arm(stray):
    frame = pd.DataFrame({"arm": ["old", "new"] * 50 + [stray], "reward": 1})
    with pytest.raises(rl.InputError, match="in 1 row, looks like 'new', in 50"):
        rl.read_log(frame)
    assert rl.read_log(frame, aliases={stray: "new"}).pulls().tolist() == [51, 50]
    assert len(rl.read_log(frame, exact_names=True).arms) == 3


def test_names_that_are_alike_on_purpose_need_no_argument():
    arms = ["aB3", "Ab3", "C", "C#", "A+", "A-", "1.1", "1.10", "-1", "1", "007", "7"]
    assert set(rl.read_log(pd.DataFrame({"arm": arms + ["C", "A+", "1", "7"] * 9, "reward": 1})).arms) == set(
        arms
    )
    frame = pd.DataFrame({"arm": ["a"] * 50 + ["A"], "reward": 1})
    assert len(rl.read_log(frame, probability={"a": 0.98, "A": 0.02}).arms) == 2
    assert len(rl.read_log(frame.assign(offered="a|A")).arms) == 2


def test_polars_and_parquet_keep_their_columns_apart(tmp_path):
    table = pl.DataFrame({"more": [{"reward": 7}] * 2, "Reward": [5, 6], "arm": ["a", "b"], "reward": [0, 1]})
    odd = {"none": pl.lit(None), "wide": pl.lit(2**100, pl.Int128), "half": pl.lit(1.5).cast(pl.Float16)}
    (table := table.with_columns(**odd)).write_parquet(tmp_path / "log")
    for source in (table, tmp_path / "log"):
        assert rl.read_log(source).reward.tolist() == [0, 1]
        assert rl.read_log(source, reward="Reward").reward.tolist() == [5, 6]
    assert next(whole_rows(rl.read_log(table))).wide == 2**100


def test_a_column_has_one_type_for_contexts_and_functions(tmp_path):
    rows = "a,1,41,7,1234567890123456789\n" * 60 + "a,1,NA,07,1234567890123456788\n"
    log = rl.read_log(saved(tmp_path, "arm,reward,age,shop,id\n" + rows), context=["age", "shop", "id"])
    first, *_, last = whole_rows(log)
    assert next(iter(log.context)) == {"age": 41, "shop": "7", "id": "1234567890123456789"}
    assert (first.age, first.shop, first.id, last.shop) == (41, "7", "1234567890123456789", "07")
    assert np.isnan(last.age)


@pytest.mark.parametrize("place", [0, 2])
def test_one_bad_context_is_named_and_does_not_drop_the_others(place):
    contexts = [{"age": np.inf if row == place else 30} for row in range(3)]
    frame = pd.DataFrame({"arm": "a", "reward": 1, "context": contexts})
    with pytest.raises(rl.InputError, match=rf"row {place}, .*'age'.*context=\[\]"):
        rl.read_log(frame)
    assert rl.read_log(frame, context=[]).context is None
    assert rl.read_log(frame.assign(context=[{"page": {"url": "/"}}] * 3)).context is None


DAYS = pd.date_range("2027-01-02 13:30", periods=90)


@pytest.mark.parametrize(
    "style",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S UTC",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M",
        "%d %b %Y %H:%M",
    ],
)
def test_a_column_called_time_is_read_as_people_write_it(tmp_path, style):
    frame = pd.DataFrame({"arm": "a", "reward": 1, "Time": DAYS.strftime(style)})
    path = saved(tmp_path, frame.to_csv(index=False))
    assert (rl.read_log(path).time == DAYS).all()
    assert (rl.read_log(path, time="time").time == DAYS).all()
    assert rl.read_log(path, ignore="time").time is None


def test_dates_that_could_be_either_way_are_not_guessed():
    frame = pd.DataFrame({"arm": "a", "reward": 1, "time": ["01/02/2027", "02/02/2027"]})
    assert (rl.read_log(frame).time, list(rl.read_log(frame).unread)) == (None, ["time"])
    with pytest.raises(rl.InputError, match="day_first=True"):
        rl.read_log(frame, time="time")
    assert rl.read_log(frame, day_first=True).time[0] == np.datetime64("2027-02-01")
    assert rl.read_log(frame, day_first=False).time[0] == np.datetime64("2027-01-02")


@pytest.mark.parametrize("form", ["frame", "csv", "parquet", "xlsx"])
def test_unread_columns_are_kept_for_the_verdict(tmp_path, form):
    ids = [str(row % 30) for row in range(89)] + ["guest"]
    visits = [None, *range(89)]
    columns = {"arm": "a", "reward": 1, "day": DAYS, "id": ids, "visits": visits, "site": "shop", "note": ids}
    source = frame = pd.DataFrame(columns)
    if form != "frame":
        table = pl.DataFrame(frame.to_dict("list"), strict=False)
        write = {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": table.write_parquet}[form]
        write(source := tmp_path / f"log.{form}")
    unread = rl.read_log(source, ignore="Note").unread
    if form != "frame":
        source.unlink()
    assert list(unread) == ["day", "id", "visits"]
    assert (unread["day"] == DAYS).all()
    assert unread["id"].tolist() == pd.factorize(frame.id)[0].tolist()
    np.testing.assert_array_equal(unread["visits"], frame.visits)


def test_trials_and_users_are_checked(tmp_path):
    text = "arm;visitors;reward;who\na;9.000;270;x\nb;0;0;y\nb;1000;60;x\n"
    log = rl.read_log(saved(tmp_path, text), trials="visitors", user="who")
    assert (log.decisions().tolist(), log.reward.tolist()) == ([9000, 1000], [270, 60])
    assert (log.user[0], [row.who for row in whole_rows(log)]) == (log.user[1], ["x", "x"])
    for old, new, message in (
        ("1000", "2,5", "row 4, column 'visitors'.*whole number"),
        ("0;0;y", "0;3;y", "reward of 3 from 0 trials"),
        ("60;x", "60;x\nTotal;10000;330;-", "'Total' looks like the total"),
        (";y", ";", "row 3, column 'who'.*missing"),
        ("270;x\nb;0;0;y\nb;1000;60", "3%;x\nb;1000;6%", "aggregate='mean'"),
    ):
        with pytest.raises(rl.InputError, match=message):
            rl.read_log(saved(tmp_path, text.replace(old, new)), trials="visitors", user="who")


def test_the_command_takes_a_file_for_each_arm(tmp_path):
    saved(tmp_path, "4500 130\n4500 140\n", "a.txt")
    saved(tmp_path, "1000 60\n", "b.txt")
    flags = ["--no-header", "--trials", "0", "--reward", "1", "--better", "lower"]
    done = command("evaluate", "old=a.txt", "new=b.txt", *flags, cwd=tmp_path)
    assert "10,000 decisions in 3 rows" in done.stdout, done.stderr
    assert "old is best" in done.stdout.replace("'", "")
