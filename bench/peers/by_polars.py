"""by_polars.py FILE FOLDER TYPES: CSV, JSON Lines or Parquet to Snappy Parquet, streamed on one thread."""

import json
import os
import re
import sys
import time

os.environ["POLARS_MAX_THREADS"] = "1"

import polars as pl

PLAIN_TYPES = {"date": pl.Date, "datetime2": pl.Datetime("us", "UTC"), "bigint": pl.Int64, "int": pl.Int32, "float": pl.Float64, "bit": pl.Boolean}


def polars_type(sql):
    name, *sizes = re.findall(r"\w+", sql)
    return pl.Decimal(*map(int, sizes)) if name == "decimal" else PLAIN_TYPES.get(name, pl.String)


path, folder, types = sys.argv[1:]
start = time.process_time()
schema, output = {name: polars_type(sql) for name, sql in json.loads(types).items()}, f"{folder}/rows.parquet"
if path.endswith(".parquet"):
    rows = pl.scan_parquet(path)
elif path.endswith(".jsonl"):
    # Decimals are strings in the file.
    read = {name: pl.String if isinstance(type, pl.Decimal) else type for name, type in schema.items()}
    rows = pl.scan_ndjson(path, schema=read).cast(schema)
else:
    rows = pl.scan_csv(path, schema=schema)
rows.sink_parquet(output, compression="snappy")
seconds = time.process_time() - start
print(json.dumps({"rows": pl.scan_parquet(output).select(pl.len()).collect().item(), "workSeconds": seconds}))
