"""Writes Delta tables with delta-rs. Usage: delta-tables.py TABLES_FOLDER first|second"""

import datetime
import decimal
import json
import pathlib
import shutil
import sys

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

root = pathlib.Path(sys.argv[1])


def ids(*values, **others):
    return pa.table({"id": pa.array(values, pa.int32()), **others})


def first():
    instant = datetime.datetime(2024, 2, 29, 1, 2, 3, 456789)
    types = {
        "tiny": pa.array([-128], pa.int8()),
        "big": [2**63 - 1],
        "list": [[1]],
        "amount": pa.array([decimal.Decimal("-" + "9" * 36 + ".01")], pa.decimal128(38, 2)),
        "local": [instant],
        "utc": pa.array([instant], pa.timestamp("us", "UTC")),
        "struct": [{"text": 1}],
        "text": ["a" + "é" * 5000],
        "bytes": [b"\x00\xff"],
    }
    write_deltalake(root / "sales/Types", pa.table(types))

    partitions = {"city": ["São Paulo/50%", None], "day": [datetime.date(1970, 1, 2)] * 2}
    write_deltalake(root / "dbo/Parts", ids(1, 2, **partitions), partition_by=list(partitions))
    DeltaTable(root / "dbo/Parts").create_checkpoint()
    (root / "dbo/Parts/_delta_log/00000000000000000000.json").unlink()

    for name in ["Grows", "Changes", "Remade", "Dropped"]:
        write_deltalake(root / name, ids(1, 2))
    write_deltalake(root / "Future", ids(1))
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": ["new"], "writerFeatures": ["new"]}
    (root / "Future/_delta_log/00000000000000000001.json").write_text(json.dumps({"protocol": protocol}))


def second():
    write_deltalake(root / "Grows", ids(3), mode="append")
    DeltaTable(root / "Changes").delete("id = 1")
    DeltaTable(root / "Changes").create_checkpoint()
    write_deltalake(root / "Changes", ids(3, note=["new"]), mode="append", schema_mode="merge")
    shutil.rmtree(root / "Dropped")
    shutil.rmtree(root / "Remade")
    write_deltalake(root / "Remade", ids(7))


{"first": first, "second": second}[sys.argv[2]]()
