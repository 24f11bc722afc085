"""Ids and events from NumPy and from Arrow's sources."""

import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import bitstrata
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

IDS = [7, 42, 100]


@pytest.mark.parametrize(
    "ids",
    [
        IDS,
        iter(IDS),
        set(IDS),
        [np.int32(id) for id in IDS],
        *(np.array(IDS, kind) for kind in ["i1", "u1", "i4", ">i4", "u4", "i8", ">i8", "u8", "O"]),
        np.array([7, 0, 42, 0, 100])[::2],
        np.array(IDS)[::-1],
        pd.Series(IDS),
        pd.Series(IDS, dtype="Int64"),
        pd.Series(IDS, dtype="category"),
        pd.Index(IDS),
        pl.Series(IDS),
        pd.DataFrame({0: IDS}),
        duckdb.sql(f"select unnest({IDS})"),
        pa.array([1, *IDS])[1:],
        pa.chunked_array([[7], [], [42, 100]]),
    ],
)
def test_ids_of_any_kind(db: bitstrata.Database, ids: Any) -> None:
    assert db.set_bits("k", ids) == 3
    assert db.query("k").ids() == IDS


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pl.Series, pa.array])
def test_ids_that_are_text(db: bitstrata.Database, make: Any) -> None:
    assert db.set_bits("k", make(["ann", "bo", "ann"])) == 2
    assert db.query("k").ids() == ["ann", "bo"]


@pytest.mark.parametrize(
    "ids",
    [
        [1, -1],
        [1, 2**64],
        [1, "a"],
        [True],
        np.array([1, -1]),
        np.array([1.5]),
        np.array([True]),
        np.zeros((2, 2), int),
        pa.array([1, None]),
        pd.Series([1, None]),
        pl.DataFrame({"a": [1], "b": [2]}),
        pl.Series([True]),
        np.array(["2025"], "M8"),
    ],
)
def test_what_is_no_id_changes_nothing(db: bitstrata.Database, ids: Any) -> None:
    with pytest.raises(bitstrata.InvalidArgumentError):
        db.set_bits("k", ids)
    assert len(db.keys()) == 0


def test_one_text_is_not_many_ids(db: bitstrata.Database) -> None:
    with pytest.raises(TypeError, match="put it in a list"):
        db.set_bits("k", "ann")


def test_many_ids_are_not_one_text(db: bitstrata.Database) -> None:
    db.set_bits("k", ["ann"])
    with pytest.raises(TypeError, match="expected one value"):
        db.forget(["ann"])


def test_a_month_is_its_first_day_and_any_nan_is_missing(db: bitstrata.Database) -> None:
    columns = {"uid": ["ann", np.float32("nan")], "at": np.array(["2025-02"] * 2, "M8[M]")}
    db.import_events(
        columns, series="a", id="uid", time="at", map_ids=True, tz="-05:00", source_tz="UTC"
    )
    assert list(db.actives("a")) == [("2025-02-01", 1)]


def events() -> pd.DataFrame:
    random = np.random.default_rng(1)
    seconds = 1_735_689_600 + random.integers(0, 9 * 86_400, 20_000)
    return pd.DataFrame(
        {"uid": random.integers(0, 5000, 20_000), "at": pd.to_datetime(seconds, unit="s", utc=True)}
    )


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.astype({"uid": float}),
        lambda frame: frame.astype(str),
        lambda frame: frame.assign(at=frame["at"].dt.tz_convert("America/Lima")),
        pl.from_pandas,
        lambda frame: pa.Table.from_batches(pa.table(frame).to_batches(3000)),
        lambda frame: duckdb.sql("select * from frame"),
        lambda frame: dict(frame.items()),
        lambda frame: {"uid": frame.uid.to_numpy(), "at": frame["at"].to_numpy("M8[ms]")},
        lambda frame: {"uid": frame.uid.tolist(), "at": frame["at"].tolist()},
        lambda frame: {"uid": pa.chunked_array([frame.uid[:5], frame.uid[5:]]), "at": frame["at"]},
    ],
)
def test_events_count_as_in_pandas(db: bitstrata.Database, convert: Any) -> None:
    frame = events()
    said = db.import_events(
        convert(frame), series="a", id="uid", time="at", tz="Asia/Tokyo", source_tz="UTC"
    )
    days = frame["at"].dt.tz_convert("Asia/Tokyo").dt.strftime("%Y-%m-%d")
    assert list(db.actives("a")) == list(frame.groupby(days).uid.nunique().items())
    assert said.startswith("Imported 20000 rows")


def test_pandas_needs_no_pyarrow(db: bitstrata.Database, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    plan = pd.Series(["pro", None], dtype="string")
    frame = pd.DataFrame({"uid": [1, 2], "at": pd.to_datetime(["2025-01-31"] * 2), "plan": plan})
    db.import_events(frame, series="a", id="uid", time="at", property="plan")
    assert list(db.query("a[2025-01-31]").split("plan")) == [(None, 1), ("pro", 1)]


def test_days_are_in_no_zone(db: bitstrata.Database) -> None:
    for series, days in {
        "a": np.array(["2025-01-31"], "M8[D]"),
        "b": pa.array([date(2025, 1, 31)]),
    }.items():
        db.import_events(
            {"uid": [1], "at": days},
            series=series,
            id="uid",
            time="at",
            tz="America/Lima",
            source_tz="UTC",
        )
        assert list(db.actives(series)) == [("2025-01-31", 1)]


def test_nested_columns_and_files(db: bitstrata.Database, tmp_path: Path) -> None:
    id, at = uuid.UUID(int=7), datetime(2025, 1, 31, tzinfo=UTC)
    actor = pa.StructArray.from_arrays(
        [pa.array([id.bytes, bytes(16)], pa.binary(16)).cast(pa.uuid())],
        ["id"],
        mask=pa.array([False, True]),
    )
    table = pa.table(
        {"actor": actor, "at": [at, at], "spend": [Decimal("9.50")] * 2, "tags": [[1], []]}
    )
    pq.write_table(table, tmp_path / "a.parquet")
    for series, source in {"a": table, "b": tmp_path / "a.parquet"}.items():
        said = db.import_events(
            source, series=series, id="actor.id", time="at", map_ids=True, number="spend:2"
        )
        assert "Skipped 1 row with no id" in said
        assert db.query(f"{series}[2025-01-31] & spend = 9.5").ids() == [str(id)]


def test_bad_rows_are_named(db: bitstrata.Database) -> None:
    frame = {"uid": [1, -2, 3], "at": ["2025-01-31"] * 3}
    with pytest.raises(bitstrata.BadDataError, match='row 2, column "uid"'):
        db.import_events(frame, series="a", id="uid", time="at")
    with pytest.warns(bitstrata.DataWarning, match="(?s)1 bad row.*row 2"):
        db.import_events(frame, series="a", id="uid", time="at", skip_bad_rows=True)
    with pytest.raises(bitstrata.BadDataError, match='it has "uid", "at"'):
        db.import_events(frame, series="a", id="user", time="at")
    with pytest.raises(bitstrata.BadDataError, match="differ in length"):
        db.import_events({"uid": [1], "at": []}, series="a", id="uid", time="at")


def test_columns_that_are_not_named_may_hold_anything(db: bitstrata.Database) -> None:
    named = {"User Id": [1, 2], "at": ["2025-01-31"] * 2}
    frames = [
        pd.DataFrame(named | {"junk": [1, "a"]}),
        pl.DataFrame(named | {"junk": [None] * 2}),
        pd.DataFrame(named).set_index("User Id"),
    ]
    for frame in frames:
        assert "2 rows" in db.import_events(frame, series="a", id="user_id", time="at")


def test_bytes_and_periods_are_their_text(db: bitstrata.Database) -> None:
    months = pd.period_range("2025-01", periods=1, freq="M")
    frame = pd.DataFrame({"id": [b"ann"], "month": months, "kept": pd.Categorical(months)})
    db.import_events(frame, id="id", map_ids=True, property=["month", "kept"])
    assert db.get_property("month", "ann") == db.get_property("kept", "ann") == "2025-01"


def test_a_number_in_a_mapped_key_is_no_offset(db: bitstrata.Database) -> None:
    db.import_events(
        {"id": [2, 0], "at": ["2025-01-01"] * 2}, series="a", id="id", time="at", map_ids=True
    )
    assert [db.get_bit("a:20250101", id) for id in range(3)] == [True, False, True]
    assert db.clear_bits("a:20250101", [0]) == 1 and not db.set_bit("a:20250101", 7)
    assert db.query("a:20250101").ids() == ["2", "7"] and db.mark("a", []) == 0
