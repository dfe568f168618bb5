"""The protocol of a store, on each of them, with no agent in between."""

import itertools
import math
import os
import stat
import struct
import sys
import warnings
from pathlib import PureWindowsPath
from unittest import mock

import numpy as np
import pytest
from stores import DURABLE, new_place

from regretless.base.errors import InputError
from regretless.cli import main
from regretless.store import base, locks, records
from regretless.store.base import END, ConflictError, Erasure, HistoryChangedError
from regretless.store.locations import store_at
from regretless.store.memory import MemoryStore
from regretless.store.reading import back_up, read_columns
from regretless.store.records import HELD, ROWS, DecisionRecord, Event, Origin, Position, pack_context
from regretless.store.sqlite_files import file_uri

ORIGIN = Origin({"seed": 1}, ["it's", "\\ %s é"], "ab", [{"price": 1.5}, None])
every_store = pytest.mark.parametrize("kind", ["memory", *DURABLE])
durable_stores = pytest.mark.parametrize("kind", DURABLE)


class Handle:
    """Runs each of a store's methods in a transaction of its own, and keeps its place in the history."""

    def __init__(self, store):
        self.store = store
        store.create(ORIGIN)
        self.seen = Position(0, 0) if isinstance(store, MemoryStore) else self.origin()[1]

    def __getattr__(self, name):
        def call(*arguments, **options):
            with self.store.transaction(writing=True):
                return getattr(self.store, name)(*arguments, **options)

        return call

    def add(self, event, *arguments, method="append"):
        number, entries = getattr(self, method)(self.seen, event, *arguments)
        self.seen = entries[0].position if entries else Position(number, 0)
        return number

    def decide(self, *fields):
        """Make a decision for each dict, and return them as they should be stored."""
        made = [
            DecisionRecord(row, "ab" * 12, 100.0, 1, 1 / 3, "0-1")._replace(**each)
            for row, each in enumerate(fields)
        ]
        number = self.add(Event("decide", [each.arm for each in made]), made)
        return [each._replace(number=number * ROWS + each.number) for each in made]

    def learn(self, *decisions):
        numbers = [each.number for each in decisions]
        return self.add(Event("report", [1] * len(numbers), decisions=numbers), (), numbers)


@pytest.fixture
def place(kind, tmp_path):
    return None if kind == "memory" else tuple(new_place(kind, tmp_path).values())


@pytest.fixture
def store(place):
    handle = Handle(store_at(*place) if place else MemoryStore())
    yield handle
    handle.store.close()


def report(decision, reward):
    return decision.number, decision.token, reward


@every_store
def test_a_batch_comes_back_as_it_was_given(store, monkeypatch):
    context = pack_context({"tags": ["a'b", "\0"], "embedding": np.random.default_rng(0).random(50)})
    made = store.decide(
        {"context": context, "key": "ab", "slot": 1}, {"slot": 2, "available": "1"}, {"time": 1 / 7}
    )
    assert store.decisions_after(0) == made
    assert store.lookup([made[2].number, 5, made[0].number]) == [made[2], None, made[0]]
    assert store.contexts([each.number for each in made]) == [context, None, None]
    assert [records.split_id(each.id) for each in made] == [each[:2] for each in made]
    (again,) = store.decide({"key": "ab", "replaces": made[0].number})
    assert store.decisions_for(["cd", "ab", "ab"]) == [None, again, again]
    store.settle([report(made[1], 0.1)], 0)
    store.settle([report(again, 7)], 100)
    columns, summary = read_columns(store.store)
    for name in ("number", "time", "arm", "probability", "reward", "expired", "late", "slot"):
        expected = np.array([getattr(each, name) for each in store.decisions_after(0)], float)
        np.testing.assert_array_equal(getattr(columns, name), expected)
    assert [columns.offers[place] for place in columns.offer[:2]] == [("0-1", None), ("0-1", "1")]
    assert (columns.has_context.tolist(), summary) == ([True, False, False, False], None)


@every_store
def test_reports_are_taken_late_repeated_or_all_refused(store):
    first, second, third = store.decide({"time": 10.0}, {"time": 20.0, "arm": 0}, {"time": 30.0})
    assert store.settle([report(third, 1), (first.number, "cd", 1), (5, "cd", 1)], 0)[1:] == ["unknown"] * 2
    assert store.held(END) == []
    assert store.expire(10, 0.5, 40) == 1
    reports = [report(third, 3), report(first, 1), report(second, 2)]
    assert store.settle(reports, 20) == ["taken", "late", "late"]
    assert store.settle(reports, 0) == ["repeated"] * 3
    assert [each[-4:] for each in store.decisions_after(0)] == [
        (0.5, 1, 0, 1),
        (None, 0, 0, 2),
        (3, 0, 0, None),
    ]
    assert (store.late_counts(), store.held_range()) == ({0: 1, 1: 1}, (0.5, 3))
    assert [each.number for each in store.held(third.number)] == [first.number]
    store.learn(first, third)
    assert (store.held(END), store.first_pending(), store.passed_over()) == ([], second.number, 1)
    assert store.first_pending(second.number) is None


@every_store
def test_a_decision_from_the_future_expires_with_the_next(store):
    store.decide({"time": 1e9}, {"time": 1e9}, {"time": 20.0}, *[{"time": 30.0}] * 40)
    assert [store.is_overdue(made_by, 50) for made_by in (19, 20)] == [False, True]
    assert [store.expire(made_by, 0, 50) for made_by in (19, 20, math.inf)] == [0, 3, 40]


@durable_stores
def test_a_handle_finds_what_another_has_held_behind_it(store, place):
    other, made = Handle(store_at(*place)), store.decide({}, {}, {})
    for decision in reversed(made):
        other.settle([report(decision, 1)], 0)
        assert store.at_stage(HELD) == [decision._replace(reward=1, token="", offered=None)]
        store.learn(decision)
        assert store.at_stage(HELD) == []


@durable_stores
def test_pruning_leaves_controls_and_sends_stale_readers_to_the_summary(store, tmp_path):
    old, kept = store.decide({"context": b"{}"}, {})
    store.add(Event("add", ["pink"]))
    stale = store.seen
    store.add(Event("update", [0], [1.0]))
    cut = store.seen
    store.save_snapshot("code", stale, "{}")
    store.add(Event("update", [1], [2.0]))
    store.prune(cut, "[1]", [old.number], 0)
    with pytest.raises(ConflictError):
        store.prune(store.seen, "[2]", [kept.number], 0)
    store.store.backup(tmp_path / "copy")
    for each in (store, Handle(store_at(tmp_path / "copy"))):
        assert each.origin()[0] == ORIGIN
        assert (each.summary(), each.snapshot("code", 0)) == ((cut, "[1]"), None)
        assert [event.rewards for event in records.events_of(each.events_after(cut))] == [[2]]
        assert (each.control_events(), each.decisions_after(0)) == ([(2, Event("add", ["pink"]))], [kept])
        for seen in (stale, each.origin()[1]):
            with pytest.raises(HistoryChangedError):
                each.events_after(seen)
        with pytest.raises(HistoryChangedError):
            each.contexts([old.number])
    store.prune(store.seen, "[2]", [kept.number], cut.number)
    assert (store.summary()[1], store.events_after(store.seen), store.decisions_after(0)) == ("[2]", [], [])


@durable_stores
def test_forgetting_reaches_every_copy(store):
    features = store.add(Event("features", features=["private"]))
    store.prune(store.seen, '"private"', [], 0)
    hers = pack_context({"city": "Oslo", "name": "private", "device": "tv"})
    ada, bob = store.decide({"key": "ada", "context": hers}, {"key": "bob", "context": b'{"city":"Oslo"}'})
    store.add(Event("update", [0], [1.0], contexts=[{"device": "tv"}]))
    store.save_snapshot("code", store.seen, '"private"')
    assert store.unshared(["Oslo", "private", "tv"], ["ada"]) == {"private"}
    blank = Event("features", [], features=[""])
    number = store.add(Event("forget"), Erasure(["ada"], [(features, blank)], '""'), method="forget")
    assert store.decisions_after(0) == [ada._replace(key=None, context=None), bob]
    assert store.control_events() == [(features, blank), (number, Event("forget", []))]
    assert (store.summary()[1], store.snapshot("code", 0)) == ('""', None)


@pytest.mark.parametrize("kind", ["memory", "sqlite"])
def test_a_transaction_that_fails_leaves_nothing(store):
    before = store.decide({"key": "ada", "context": b"{}"}, {"time": 1.0}, {"time": 1.0})
    with pytest.raises(KeyboardInterrupt), store.store.transaction(writing=True):  # noqa: PT012
        store.store.settle([report(each, 1) for each in before[:2]], 50)
        store.store.expire(50, 0, 200)
        store.store.append(store.seen, Event("decide", [0]), [DecisionRecord(0, "ab", 1.0, 0, 1.0, "0")])
        store.store.forget(Position(2, 0), Event("forget"), Erasure(["ada"]))
        raise KeyboardInterrupt
    assert (store.decisions_after(0), store.decisions_for(["ada"])) == (before, before[:1])
    assert (store.late_counts(), store.held(END), store.first_pending()) == ({}, [], before[0].number)


@pytest.mark.parametrize("kind", ["memory"])
def test_decisions_that_memory_lets_go_are_gone(store):
    made = store.decide(*[{"key": f"{row % 7}"} for row in range(400)])
    store.settle([report(made[1], 1)], 200)
    for last in (3, 300):  # the second is enough to drop the rows
        store.remove([each.number for each in made[1:last]])
        left = made[:1] + made[last:]
        assert (store.decisions_after(0), store.oldest(2), store.late_counts()) == (left, left[:2], {})
        assert store.decisions_of(["1"]) == [each for each in left if each.key == "1"]
        assert read_columns(store.store)[0].number.tolist() == [each.number for each in left]
        assert (store.lookup([made[1].number]), store.first_pending(made[0].number)) == (
            [None],
            left[1].number,
        )


@every_store
def test_a_batch_can_be_longer_than_a_page(store):
    made = store.decide(*[{"key": f"{row:x}"} for row in range(base.PAGE + 5)])
    assert (
        store.decisions_for([each.key for each in made])
        == store.lookup([each.number for each in made])
        == made
    )
    assert store.expire(100, 0, 100) == len(made)


@durable_stores
def test_a_page_of_events_is_limited_by_their_size(store):
    seen, rng = store.seen, np.random.default_rng(0)
    for rewards in [np.zeros(40_000)] * 3 + [rng.random(40_000), [1.0]]:  # 4 bytes of JSON each, or 19
        store.add(Event("update", [], rewards))
    pages = []
    while not pages or base.is_full(pages[-1]):
        pages.append(store.events_after(pages[-1][-1].position if pages else seen))
    assert [[each.number for each in page] for page in pages] == [[1, 2], [3, 4], [5]]


def test_sets_of_arms_are_written_as_ranges():
    for size in range(1, 7):
        for codes in itertools.combinations(range(8, 14), size):
            assert records.unpack_arms(records.pack_arms(codes)) == list(codes)
    assert records.pack_arms(np.delete(np.arange(5000), [7, 4998])) == "0-6,8-4997,4999"


def test_a_long_context_is_stored_exactly_in_little_space_and_a_huge_one_is_refused():
    numbers = np.random.default_rng(0).normal(0, 0.05, 384).tolist()
    for context in (numbers, {"embedding": numbers}, {f"e{place}": x for place, x in enumerate(numbers)}):
        packed = pack_context(context)
        assert len(packed) < 4800
        assert records.unpack_all([packed, None]) == [context, None]
    with pytest.raises(InputError, match=r"context takes 2\.0 MB"):
        pack_context({"page": "a" * 2 * 10**6})


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
@durable_stores
def test_files_are_private(store, place, tmp_path):
    back_up(place[0], tmp_path / "copy", name=dict(enumerate(place)).get(1))
    assert {stat.S_IMODE(each.stat().st_mode) for each in tmp_path.iterdir()} == {0o600}


@pytest.mark.parametrize("kind", ["sqlite"])
def test_no_forgotten_or_pruned_byte_stays_in_the_file(store, place):
    keys = [records.new_secret() for _ in range(300)]
    made = store.decide(*[{"key": key, "context": pack_context({"name": key[::-1]})} for key in keys])
    size = place[0].stat().st_size
    store.add(Event("forget"), Erasure(keys[::2]), method="forget")
    stored = place[0].read_bytes().decode("latin-1")
    assert [(key in stored, key[::-1] in stored) for key in keys] == [(False, False), (True, True)] * 150
    store.prune(store.seen, "{}", [each.number for each in made], 0)
    assert place[0].stat().st_size < size / 4


@pytest.mark.parametrize("kind", ["sqlite"])
def test_ctrl_c_at_any_line_leaves_the_file_unlocked_after_close(store, place, monkeypatch):
    monkeypatch.setattr(locks, "BUSY_TIMEOUT", 0.1)
    other, kept = store_at(*place), []

    def interrupt(frame, event, argument):
        if event == "line" and "regretless" in frame.f_code.co_filename and next(lines) == line:
            raise KeyboardInterrupt
        return interrupt

    for line in itertools.count():  # noqa: B007
        lines, tracer = itertools.count(), sys.gettrace()
        try:
            sys.settrace(interrupt)
            store.summary()
            break
        except KeyboardInterrupt as error:
            kept.append(error)  # as a notebook does, so that nothing is collected
            store.store.close()
        finally:
            sys.settrace(tracer)
        with other.transaction(writing=True):
            assert other.summary() is None
    assert len(kept) > 50


@pytest.mark.parametrize("kind", ["sqlite"])
def test_a_damaged_decision_is_noticed_among_many(store, place):
    store.decide(*[{"probability": 0.25}] * 50, {"probability": 0.75})
    place[0].write_bytes(place[0].read_bytes().replace(struct.pack("<d", 0.75), struct.pack("<d", 0.5)))
    with pytest.raises(InputError, match="damaged"):
        read_columns(store_at(*place))


def test_sqlite_is_given_a_windows_share_as_a_path():
    assert file_uri(PureWindowsPath(r"\\server\share\50% off.db")) == "file:////server/share/50%25%20off.db"
    assert file_uri(PureWindowsPath(r"C:\a.db")) == "file:///C%3A/a.db"


@pytest.mark.parametrize("text", ["host=db dbname=shop", "user=me dbname = shop", "Server=db;Database=shop"])
def test_a_connection_string_is_no_files_name(text, tmp_path):
    with pytest.raises(InputError, match="postgresql://"):
        store_at(text)
    assert store_at(tmp_path / "host=web1.db").path.name == "host=web1.db"


@pytest.mark.parametrize(
    "line",
    ["agent URL status", "URL", "agent status a.db URL", "run URL", "evaluate URL", "agent export a.db URL"],
)
def test_a_misplaced_url_does_not_show_its_password(line, monkeypatch, capsys):
    arguments = [each.replace("URL", "postgresql://shop:s3cret@127.0.0.1/shop") for each in line.split()]
    monkeypatch.setattr(sys, "argv", ["regretless", *arguments])
    monkeypatch.setattr(main, "gc", mock.Mock())
    monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)
    with pytest.raises(SystemExit, match="2"):
        main.main()
    assert "s3cret" not in "".join(capsys.readouterr())
