"""Folders as data tools write them."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sluicegate.core.errors import InputError
from sluicegate.storage import read_table

SALES = pd.DataFrame({"n": [1, 2, 3], "year": [2023, 2024, 2024], "shop": ["a/b", "c d", None]})


@pytest.mark.parametrize("pattern", ["", "**/*.parquet", "year=*/*/*"])
def test_hive_folders_are_columns(tmp_path, pattern):
    pq.write_to_dataset(pa.Table.from_pandas(SALES), tmp_path, partition_cols=["year", "shop"])
    (unfinished := tmp_path / "_temporary/0").mkdir(parents=True)
    SALES.to_parquet(unfinished / "part.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / pattern).sort_values("n", ignore_index=True), SALES)


def test_a_linked_folder_is_read_once(tmp_path):
    for folder, number in (("in", 1), ("elsewhere", 2)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "t.csv").write_text(f"a,b\n{number},x\n")
    (tmp_path / "in/z").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    assert read_table(tmp_path / "in")["a"].tolist() == [1, 2]


@pytest.fixture
def delta(tmp_path):
    """A table whose first file was replaced. Calling it commits more actions."""
    (log := tmp_path / "_delta_log").mkdir()

    def commit(*actions):
        (log / f"{len(list(log.glob('*.json'))):020}.json").write_text("\n".join(map(json.dumps, actions)))

    for number in range(2):
        pq.write_table(pa.table({"n": [number]}), tmp_path / f"part {number}.parquet")
    commit({"add": {"path": "part%200.parquet", "partitionValues": {"shop": "a"}}})
    commit(
        {"remove": {"path": "part%200.parquet"}},
        {"add": {"path": "part%201.parquet", "partitionValues": {"shop": "b"}}},
    )
    return commit


def test_a_delta_table_is_read_as_its_log_says(tmp_path, delta):
    for source in (tmp_path, tmp_path / "*.parquet"):
        assert read_table(source).to_dict("list") == {"n": [1], "shop": ["b"]}


def test_a_delta_table_that_cannot_be_read_exactly_is_refused(tmp_path, delta):
    delta({"add": {"path": "part%201.parquet", "deletionVector": {"cardinality": 1}}})
    with pytest.raises(InputError, match="deletion vectors"):
        read_table(tmp_path)
    (tmp_path / f"_delta_log/{0:020}.json").unlink()
    with pytest.raises(InputError, match="log is incomplete"):
        read_table(tmp_path)


def test_the_last_suffix_names_the_format(tmp_path):
    (path := tmp_path / "orders.json.csv").write_text("a,b\n1,x\n")
    assert read_table(path).to_dict("list") == {"a": [1], "b": ["x"]}


@pytest.mark.parametrize(
    "envelope",
    [
        {"next": "https://example.com/?key=hunter2"},
        {"has_more": True},
        {"meta": {"total_pages": 3}},
        {"count": 90},
        {"paging": {"next": {"after": "7"}}},
        {"offset": "itr/rec"},
    ],
)
def test_one_page_of_several_is_refused(tmp_path, envelope):
    (path := tmp_path / "1.json").write_text(json.dumps({"results": [{"a": 1}]} | envelope))
    with pytest.raises(InputError, match=r"one page of several.*--one-page") as refusal:
        read_table(path)
    assert "hunter2" not in str(refusal.value)
    assert len(read_table(path, one_page=True)) == 1
    (last := tmp_path / "2.json").write_text(json.dumps({"items": [{"a": 2}], "total": 9}))
    assert (len(read_table(last)), len(read_table(tmp_path))) == (1, 2)


def test_files_with_narrower_types_are_widened(tmp_path):
    for name, values in (("a", pa.array([1], pa.int32())), ("b", pa.array([2.5])), ("c", pa.nulls(1))):
        pq.write_table(pa.table({"n": values, "version": ["1.10"]}), tmp_path / f"{name}.parquet")
    assert read_table(tmp_path).fillna(0).to_dict("list") == {"n": [1, 2.5, 0], "version": ["1.10"] * 3}


@pytest.mark.parametrize(
    "document",
    [
        {"ok": True, "result": {"records": [{"a": 1}, {"a": 2}], "total": 2}},
        {"data": {"orders": {"nodes": [{"a": 1}, {"a": 2}]}}},
        {"latitude": 5.2, "units": {"a": "C"}, "hourly": {"a": [1, 2]}},
        [["a"], [1], [2]],
    ],
)
def test_records_are_found_inside_any_envelope(tmp_path, document):
    (path := tmp_path / "t.json").write_text(json.dumps(document))
    assert read_table(path).to_dict("list") == {"a": [1, 2]}


def test_two_lists_of_like_records_are_refused(tmp_path):
    (path := tmp_path / "t.json").write_text(json.dumps({"credits": [{"a": 1}], "debits": [{"a": 2}]}))
    with pytest.raises(InputError, match='several tables, such as "credits", "debits"'):
        read_table(path)
