"""What ClassificationBandit takes: arrays, tables and files."""

import dataclasses
import pickle

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import regretless as rl
from regretless.cli.experiment_files import read_experiment

FRAME = pd.DataFrame(
    {"size": [1.5, None, 4.5, 3], "colour": ["red", "blue", "red", None], "kind": [10, 2, 2, 10]}
)
FEATURES = [[1.5, 0, 0, 1], [3, 1, 1, 0], [4.5, 0, 0, 1], [3, 0, 0, 0]]


def test_tables_and_files_give_one_problem(tmp_path):
    FRAME.to_csv(tmp_path / "indexed.csv")
    FRAME.assign(id=range(4)).to_excel(tmp_path / "book.xlsx", index=False)
    duckdb.from_df(FRAME).to_parquet(str(tmp_path / "table.parquet"))
    for problem in (
        rl.ClassificationBandit(FRAME, "kind"),
        rl.ClassificationBandit(FRAME, FRAME.kind),
        rl.ClassificationBandit(FRAME[["size", "colour"]], FRAME.kind.astype("category")),
        rl.ClassificationBandit(FRAME[["size", "colour"]], ["10", "2", "2", "10"]),
        rl.ClassificationBandit(tmp_path / "indexed.csv", "Kind"),
        rl.ClassificationBandit(tmp_path / "book.xlsx", "kind", columns=["size", "colour"]),
        rl.ClassificationBandit(str(tmp_path / "table.parquet"), "kind"),
        rl.ClassificationBandit(pl.read_parquet(tmp_path / "table.parquet"), "kind"),
    ):
        assert problem.names == ("2", "10")
        assert problem.feature_names == ("size", "size is missing", "colour=blue", "colour=red")
        assert problem.features.to_numpy().tolist() == FEATURES
        assert problem.labels.to_numpy().tolist() == [1, 0, 0, 1]
    assert "size=3" in rl.ClassificationBandit(FRAME, "kind", categories="size").feature_names


def test_an_experiment_file_finds_its_data_and_a_saved_result_needs_none(tmp_path):
    FRAME.to_csv(data := tmp_path / "data.csv", index=False)
    (tmp_path / "study.toml").write_text(
        "problem = 'ClassificationBandit(\"data.csv\", kind, delay=1)'\nrules = 'UniformRandom'\nsteps = 4"
    )
    problem = read_experiment(tmp_path / "study.toml").problem
    data.unlink()
    assert problem == dataclasses.replace(rl.ClassificationBandit(FRAME, "kind"), delay=1)
    assert pickle.loads(pickle.dumps(problem)) == problem
    result = rl.simulate(problem, rl.UniformRandom(), steps=4, runs=2, rng=0, target="python")
    assert result.arms()["mean"].tolist() == [0.5, 0.5]
    assert rl.load(result.save(tmp_path / "result.zip")).problem == problem


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        (FRAME, "colour", "row 3 has no label"),
        (np.eye(3), [0, np.nan, 1], "row 1 has no label"),
        (FRAME, [1, 1, 1, 1], "every row has the label '1'"),
        (FRAME, "kinds", "no column 'kinds' for the labels.*did you mean 'kind'"),
        (FRAME, [0, 1], r"4 rows, but labels has shape \(2,\)"),
        (FRAME, FRAME.kind[::-1], "another order"),
        (FRAME[["kind"]], "kind", "no features"),
        (FRAME.assign(size=np.inf), "kind", "column 'size': expected a finite number"),
        (FRAME.assign(day=pd.Timestamp(0)), "kind", "'day' holds times"),
        ([[1, np.nan], [2, 3]], [0, 1], r"features\[0, 1\]"),
        ([[1, 2], [3]], [0, 1], "rows of one length"),
        (np.ones((200, 1)), np.arange(200) / 7, "200 values in 200 rows"),
        ("data.csv", [0, 1], "labels must be the name of a column"),
    ],
)
def test_bad_data_is_refused(features, labels, message):
    with pytest.raises(rl.InputError, match=f"^ClassificationBandit: .*{message}"):
        rl.ClassificationBandit(features, labels)


@pytest.mark.parametrize("between", [",", ", ", ";", "\t", " ", "   "], ids=repr)
def test_a_file_with_no_header_loses_no_row(tmp_path, between):
    rows = [["1.5", "red", "yes"], ["2", "blue", "yes"], ["4.5", "red", "no"], ["3", "red", "no"]]
    (path := tmp_path / "table.data").write_text("".join(f" {between.join(row)}\n" for row in rows))
    problem = rl.ClassificationBandit(path, -1, header=False)
    assert (problem.names, problem.feature_names) == (("no", "yes"), ("x0", "x1=blue", "x1=red"))
    assert problem.features.to_numpy()[:, 0].tolist() == [1.5, 2, 4.5, 3]
    for labels in ("no", "yes", -1):
        with pytest.raises(rl.InputError, match="header=False"):
            rl.ClassificationBandit(path, labels)


def test_a_label_that_occurs_once_is_no_heading(tmp_path):
    (path := tmp_path / "table.data").write_text("a,b,yes\nc,d,maybe\nc,b,no\na,d,yes\nc,d,maybe\n")
    with pytest.raises(rl.InputError, match=r"row 3 would be the header.*header=False"):
        rl.ClassificationBandit(path, "no")


def test_a_label_spelled_two_ways_is_asked_about():
    features, labels = np.eye(4), [">50K", "<=50K", ">50K.", "<=50K"]
    with pytest.raises(rl.InputError, match=r"aliases=\{'>50K\.': '>50K'\}"):
        rl.ClassificationBandit(features, labels)
    assert rl.ClassificationBandit(features, labels, aliases={">50K.": ">50K"}).names == ("<=50K", ">50K")
    assert len(rl.ClassificationBandit(features, labels, exact_names=True).names) == 3
