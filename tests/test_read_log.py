"""Logs as people save them, and the command that reads them."""

import gzip
import io
import json
import pickle
import zipfile
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import command

import regretless as rl
from regretless.offline.policies import whole_rows
from regretless.readers import parts, sources

FRAME = pd.DataFrame(
    {
        "arm": ["007", "NA", "thé vert", "7"],
        "reward": [1, 0, 1234.5, -0.25],
        "probability": [0.5, 0.125, 1, 0.1],
        "every_arm_had_a_chance": [True, True, False, True],
        "postcode": ["12345", "54321", "99999", "02134"],
        "age": [30, 40, 50, 60],
        "height": [1.5, 1.625, 1.75, 2],
    }
)
CSV = FRAME.to_csv(index=False)
EUROPEAN = FRAME.to_csv(index=False, sep=";", decimal=",")
JSON = "".join(json.dumps(row) + "\n" for row in FRAME.to_dict("records"))


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in {"__MACOSX/._log": "", **members}.items():
            archive.writestr(name, text)
    return buffer.getvalue()


TEXTS = {
    "zip": zipped(log=CSV),
    "zstd in two frames": sources.zstd.compress(CSV[:90].encode()) + sources.zstd.compress(CSV[90:].encode()),
    "json array": FRAME.to_json(orient="records", indent=1).encode(),
    "quoted tabs": FRAME.to_csv(index=False, sep="\t", quoting=1).encode(),
    "clean": CSV.encode(),
    "tabs": FRAME.to_csv(index=False, sep="\t").encode(),
    "semicolons": EUROPEAN.encode(),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=",").encode(),
    "thousands": CSV.replace("1234.5", '"1,234.5"').encode(),
    "european thousands": EUROPEAN.replace("1234,5", "1.234,5").encode(),
    "percent": CSV.replace("0.125", "12.5%").encode(),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "utf-16": EUROPEAN.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": f"\ufeff{CSV}".encode("utf-16-be"),
    "old mac": CSV.replace("\n", "\r").encode(),
    "title": f'sep=;\n"Clicks, by arm\nMay"\n\narm;all\n{EUROPEAN}'.encode(),
    "blank rows": CSV.replace("\n", "\n\n,,,\n  \n").encode(),
    "spaces": CSV.replace(",", " , ").replace("thé v", "the\u0301\xa0v").encode(),
    "trailing delimiter": CSV.replace("\n", ",\n").encode(),
    "capitals": CSV.replace("arm,reward", "ARM,Reward").replace("True", "TRUE").encode(),
    "gzip": gzip.compress(CSV.encode()),
    "json lines": JSON.encode(),
    "windows json lines": JSON.replace("\n", "\r\n\r\n").encode("utf-16"),
}


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    """Make even these files span several parts."""
    monkeypatch.setattr(parts, "CELLS_AT_ONCE", 10)
    monkeypatch.setattr(sources, "LINES_AT_ONCE", 2)


def saved(folder, content, name="log"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def assert_is_the_log(log):
    assert log.arms == ("007", "7", "NA", "thé vert")
    assert log.arm.tolist() == [0, 2, 3, 1]
    for name in ("reward", "probability", "every_arm_had_a_chance"):
        assert getattr(log, name).tolist() == FRAME[name].tolist()
    rows = list(whole_rows(pickle.loads(pickle.dumps(log))))
    for name in ("arm", "postcode", "age", "height"):
        assert [row[name] for row in rows] == FRAME[name].tolist()
    assert isinstance(rows[0].age, int | np.integer)


@pytest.mark.parametrize("name", TEXTS)
def test_text_as_people_save_it_reads_like_the_clean_file(tmp_path, name):
    assert_is_the_log(rl.read_log(saved(tmp_path, TEXTS[name])))


def test_a_dataframe_is_read_whatever_its_types():
    for frame in (FRAME, FRAME.convert_dtypes(), FRAME.astype(object), FRAME.astype("category")):
        assert_is_the_log(rl.read_log(frame))
    log = rl.read_log(pd.DataFrame({"arm": [10.0, 9.0], "reward": ["TRUE", "no"]}))
    assert (log.arms, log.reward.tolist(), log.probability) == (("9", "10"), [1, 0], None)


def test_a_workbook_is_searched_for_its_log(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["May"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="May", index=False, startrow=3, startcol=1)
    assert_is_the_log(rl.read_log(tmp_path / "book.xlsx"))
    with pd.ExcelWriter(tmp_path / "book.xlsx", mode="a") as book:
        FRAME.assign(reward=[1, "lots", 0, 0]).to_excel(book, sheet_name="June", index=False, startrow=3)
    with pytest.raises(rl.InputError, match="'May', 'June' all look like logs"):
        rl.read_log(tmp_path / "book.xlsx")
    with pytest.raises(rl.InputError, match="row 6, column 'reward'"):
        rl.read_log(tmp_path / "book.xlsx", sheet="June")


def test_paths_and_column_names_are_only_text(tmp_path):
    folder, hostile = tmp_path / "reward=9", "x\"'); DROP TABLE t; --.*"
    folder.mkdir()
    for name, frame in (("it's [a].parquet", FRAME), ("it's a.parquet", FRAME[:1])):
        duckdb.from_df(frame.rename(columns={"probability": hostile})).write_parquet(str(tmp_path / "draft"))
        (tmp_path / "draft").rename(folder / name)
    assert_is_the_log(rl.read_log(folder / "it's [a].parquet", probability=hostile))
    with pytest.raises(FileNotFoundError):
        rl.read_log(folder / "it's [ab].parquet")


def test_an_agents_file_keeps_its_order_of_arms_and_its_exact_names(tmp_path):
    arms = ["new.", "new", "-10%", "gone"]
    with rl.DurableAgent(tmp_path / "agent.db", rl.UniformRandom(), arms, rng=0) as agent:
        for _ in range(40):
            agent.report(agent.decide().id, 1)
        agent.retire_arms(["gone"])
    log = rl.read_log(tmp_path / "agent.db")
    assert (log.arms, log.retired) == (tuple(arms), {"gone"})
    assert command("agent", "export", "agent.db", "log.csv", cwd=tmp_path).returncode == 0
    exported = rl.read_log(tmp_path / "log.csv")
    assert np.take(exported.arms, exported.arm).tolist() == np.take(arms, log.arm).tolist()
    assert exported.offered.complete().all()


HEADER = "Title\n\narm,reward,probability\na,1,0.5\n\na,1,0.5\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "a,oops,0.5", "row 7, column 'reward'.*'oops'"),
        (HEADER + "a,inf,0.5", "row 7, column 'reward'"),
        (HEADER + "a,,0.5", "row 7, column 'reward'.*missing"),
        (HEADER + ",1,0.5", "row 7, column 'arm'.*missing"),
        (HEADER + "a,1", "row 7, column 'probability'.*missing"),
        (HEADER + "a,1,0", "row 7, column 'probability'.*above 0"),
        (HEADER + "a,1,50", "row 7, column 'probability'.*at most 1"),
        (HEADER + "a,1,1,5", "row 7 has more cells"),
        (HEADER + "a,1,1,5,5,5", "row 7 has more cells|line 7"),
        (HEADER + "a,1,1,,5", "row 7 has more cells|line 7"),
        ("arm,reward\na,1,,5\nb,0", "row 2 has more cells"),
        (HEADER + '"a,1,0.5\na,1,0.5', "stray quote"),
        ("arm,reward,note\n,,lost", "row 2, column 'arm'"),
        ("arm;reward\na;1.234", "row 2.*decimal mark or a thousands mark"),
        ("arm\treward\na\t1,234", "row 2.*decimal mark or a thousands mark"),
        ("arm,rewards\na,1", "no column 'reward'.*did you mean 'rewards'"),
        ("arm,reward,reward\na,1,0", "2 columns are called 'reward'"),
        ("arm,reward\n", "no rows"),
        ("", "no column 'arm'"),
        ("arm,reward\nthé,1".encode("cp1252"), "save it as UTF-8"),
        (JSON + '\n{"arm": "a"', "row 6 is not a JSON object"),
        (JSON + '{"arm": "a", "reward": 1}', "only some rows have"),
        ('{"arm": "a", "reward": [1]}', "row 1, column 'reward'"),
        (TEXTS["gzip"][:-20], "cut-off end"),
        (sources.zstd.compress(CSV.encode())[:-20], "cut-off end"),
        (zipped(may=CSV, june=CSV), "holds 2 files"),
        ('[{"arm": "a", "reward": 1}, 5]', "row 2 is 5"),
        ('[{"arm": "a", "reward": 1}', "not a whole JSON array"),
        ('arm,reward,note\na,1,"red shoes\nb,0,x\na,1,tv 55"', "row 2 opens a quote"),
        ('note,arm,reward\n"red shoes,a,1\ntv 55",a,1', "row 2 opens a quote"),
        ("arm,reward,offered\na,1,a|b\nb,1,a|c", "decision 2 chose 'b'"),
        (b"PAR1 and no more", "Parquet file cannot be read"),
        (b"PK\x03\x04 and no more", "not a workbook"),
    ],
    ids=lambda value: repr(value)[-24:] if isinstance(value, str) else "bytes",
)
def test_a_fault_is_named_with_its_place(tmp_path, content, message):
    with pytest.raises(rl.InputError, match=message):
        rl.read_log(saved(tmp_path, content))


def test_options_settle_what_a_file_leaves_open(tmp_path):
    path = saved(tmp_path, "arm;reward\nthé;1.234".encode("cp1252"))
    for decimal, reward in ((".", 1.234), (",", 1234)):
        log = rl.read_log(path, decimal=decimal, encoding="cp1252")
        assert (log.arms, log.reward.tolist()) == (("thé",), [reward])
    assert rl.read_log(saved(tmp_path, "arm;reward;probability\na;1.234;0,5")).reward.tolist() == [1234]
    assert rl.read_log(FRAME, probability=None).probability is None
    with pytest.raises(rl.InputError, match="no column 'propensity'"):
        rl.read_log(FRAME, probability="propensity")


def test_quotes_in_a_tsv_swallow_no_rows(tmp_path):
    notes = ['"red shoes', *["plain"] * 20, 'tv 55"', '"big" sale', '"quoted"']
    text = "note\tarm\treward\n" + "".join(f"{note}\ta\t{row}\n" for row, note in enumerate(notes))
    log = rl.read_log(saved(tmp_path, text))
    assert log.reward.tolist() == list(range(24))
    assert [row.note for row in whole_rows(log)] == [*notes[:-1], "quoted"]


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_quoted_cell_may_hold_delimiters_and_lines(tmp_path, delimiter):
    frame = pd.DataFrame({"arm": "a", "reward": [1, 2], "note": ["1 High St,\tLeeds\nUK, \tEarth", 'a "b"']})
    log = rl.read_log(saved(tmp_path, frame.to_csv(index=False, sep=delimiter)))
    assert [row.note for row in whole_rows(log)] == frame.note.tolist()


def test_decimal_identifiers_keep_every_digit(tmp_path):
    ids = [2**53, 2**53 + 1]
    table = pl.DataFrame({"arm": map(Decimal, ids), "reward": [Decimal("19.99"), Decimal(0)]})
    table = table.with_columns(user=pl.col("arm"), arm=pl.col("arm").cast(pl.Decimal(38, 2)))
    table.write_parquet(tmp_path / "log")
    for source in (tmp_path / "log", table, pd.DataFrame(table.to_dicts())):
        log = rl.read_log(source)
        assert (log.arms, log.reward.tolist()) == (tuple(map(str, ids)), [19.99, 0])
        assert [row.user for row in whole_rows(log)] == ids
    assert rl.Log(("a",), [0], [Decimal("19.99")]).reward.tolist() == [19.99]


def test_a_polars_table_is_read():
    assert_is_the_log(rl.read_log(pl.DataFrame(FRAME.to_dict("list"))))


def test_a_folder_of_parquet_parts_is_one_log(tmp_path):
    folder, table = tmp_path / "reward=9", pl.DataFrame(FRAME.to_dict("list"))
    for row, age in enumerate(FRAME.age):
        (folder / f"day={row * 5}" / f"age={age}").mkdir(parents=True)
        table[row].drop("age").write_parquet(folder / f"day={row * 5}" / f"age={age}" / "part-0")
    saved(folder, "", "_SUCCESS")
    assert_is_the_log(rl.read_log(folder))
    table.with_columns(probability=2).write_parquet(folder / "late.parquet")
    with pytest.raises(rl.InputError, match=r"late\.parquet: row 1, column 'probability'"):
        rl.read_log(folder)


def test_a_fixed_split_stands_for_the_probabilities():
    frame = pd.DataFrame({"arm": ["old", 7, "old"], "reward": 1})
    assert rl.read_log(frame, probability={"old": 0.8, 7: 0.2}).probability.tolist() == [0.8, 0.2, 0.8]
    for split, message in (
        (0.5, "a share for each arm"),
        ({"old": 1}, "none for '7'"),
        ({"old": 0.8, 7: 0.8}, "sum of 1.6"),
        ({7: 20}, "0.2"),
    ):
        with pytest.raises(rl.InputError, match=message):
            rl.read_log(frame, probability=split)


def test_the_arms_on_offer_are_read_from_every_format(tmp_path):
    frame = pd.DataFrame(
        {"arm": list("abca"), "reward": 1, "offered": [None, ("a", "b"), ("c",), tuple("abcd")]}
    )
    pl.DataFrame(frame.to_dict("list")).write_parquet(tmp_path / "parquet")
    sources = [
        frame,
        frame.assign(offered=[None, [" a", "b "], {"c"}, np.array(list("abcd"))]),
        frame.assign(offered=["", "a|b", "c", "a, b, c, d"]),
        saved(tmp_path, frame.to_csv(), "csv"),
        saved(tmp_path, frame.to_json(orient="records", lines=True), "json"),
        tmp_path / "parquet",
    ]
    for source in sources:
        sets, of_row = rl.read_log(source).offered
        assert sets[of_row].tolist() == [[0, 0, 0], [1, 1, 0], [0, 0, 1], [1, 1, 1]]


def test_columns_that_only_share_a_name_are_left_alone():
    log = rl.read_log(FRAME.assign(offered=[True, False] * 2, time=[3.5, 1, 2, 9]))
    assert (log.offered, log.time) == (None, None)


def test_times_are_read_in_utc():
    text = FRAME[:2].assign(when=["2027-01-31T14:00+02:00", "2027-01-31 13:00"])
    expected = np.array(["2027-01-31T12:00", "2027-01-31T13:00"], "datetime64[us]")
    assert (rl.read_log(text, time="when").time == expected).all()
    assert (rl.read_log(text.assign(time=expected)).time == expected).all()
    assert rl.read_log(text, time="age").time.tolist() == [30, 40]
    with pytest.raises(rl.InputError, match="row 1, column 'when'"):
        rl.read_log(text.assign(when=["2027-01-31", "01/02/2027"]), time="when")


def test_a_function_never_sees_the_rows_of_a_changed_file(tmp_path):
    log = rl.read_log(saved(tmp_path, CSV))
    saved(tmp_path, EUROPEAN + "\n")
    with pytest.raises(rl.InputError, match="has changed"):
        rl.evaluate(log, lambda row: "NA")


@pytest.mark.parametrize(
    "columns", [([2], [1]), ([0.5], [1]), ([0], [np.nan]), ([0], [1, 1]), ([0], [1], [0]), ([0], ["1"])]
)
def test_a_log_built_from_arrays_is_checked(columns):
    with pytest.raises(rl.InputError):
        rl.Log(("a", "b"), *columns)


def test_the_command_values_policies_and_replays_rules(tmp_path):
    saved(tmp_path, "Item;Click\n" + "red;TRUE\nblue;FALSE\nred;FALSE\nblue;FALSE\n" * 25, "log.csv")
    start = ["evaluate", "log.csv", "--arm", "item", "--reward", "click"]
    refused = command(*start, cwd=tmp_path)
    assert (refused.returncode, "--assume-uniform" in refused.stderr) == (2, True)
    more = ["--policy", "red=0.8,blue=0.2", "--policy", "green", "--replay", "EpsilonGreedy(0.1)"]
    done = command(*start, *more, "--assume-uniform", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert ["ips", "0.4"] in [line.split()[:2] for line in done.stdout.splitlines()]
    assert "Policy green: cannot tell" in done.stdout
    assert "1,000 runs of 50 accepted steps" in done.stdout


def test_the_command_compares_policies_and_suggests_flags(tmp_path):
    saved(tmp_path, "arm;reward\n" + ("old;0\n" * 4 + "new;5\n") * 50, "log.csv")
    refused = command("evaluate", "log.csv", cwd=tmp_path)
    assert "probability is --probability" in refused.stderr
    flags = ["--probability", "old=0.8,new=0.2", "--policy", "new", "--against", "old"]
    done = command("evaluate", "log.csv", *flags, cwd=tmp_path)
    assert ["ips", "5", "-inf"] in [line.split()[:3] for line in done.stdout.splitlines()], done.stderr
    assert "--reward-range" in done.stdout


def test_a_number_can_stand_in_for_blank_rewards(tmp_path):
    (path := tmp_path / "orders.csv").write_text("arm,reward\na,12.5\nb,\na, \n")
    for source in (path, pd.read_csv(path, skipinitialspace=True)):
        with pytest.raises(rl.InputError, match="give pending=0"):
            rl.read_log(source)
        assert rl.read_log(source, pending=0).reward.tolist() == [12.5, 0, 0]
    path.write_text("arm,reward\na,\nb,refund\n")
    with pytest.raises(rl.InputError, match="'refund'"):
        rl.read_log(path, pending=0)


@pytest.mark.parametrize("available", [[True, False], [1, 1], ["in stock", None]], ids=str)
def test_a_column_called_available_may_mean_something_else(available):
    frame = pd.DataFrame({"arm": [0, 1], "reward": 0, "offered": "0|1", "available": available})
    assert rl.read_log(frame).available is None
