"""by_pyarrow.py FILE FOLDER TYPES: CSV, JSON Lines or Parquet to Snappy Parquet, streamed on one thread."""

import json
import re
import sys
import time

import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq

PLAIN_TYPES = {"date": pa.date32(), "datetime2": pa.timestamp("us", "UTC"), "bigint": pa.int64(), "int": pa.int32(), "float": pa.float64(), "bit": pa.bool_()}


def arrow_type(sql):
    name, *sizes = re.findall(r"\w+", sql)
    if name == "decimal":
        return pa.decimal128(*map(int, sizes))
    return PLAIN_TYPES.get(name, pa.string())


def schema_of(types):
    return pa.schema({name: arrow_type(sql) for name, sql in json.loads(types).items()})


def batches(path, schema):
    pa.set_cpu_count(1)
    pa.set_io_thread_count(1)
    if path.endswith(".parquet"):
        return pq.ParquetFile(path).iter_batches(use_threads=False)
    if path.endswith(".jsonl"):
        # The JSON reader has no dates, so they are read as text and cast.
        read = pa.schema(field.with_type(pa.string()) if field.type == pa.date32() else field for field in schema)
        options = pa.json.ReadOptions(use_threads=False), pa.json.ParseOptions(explicit_schema=read)
        return (batch.cast(schema) for batch in pa.json.open_json(path, *options))
    converting = pa.csv.ConvertOptions(column_types=schema, strings_can_be_null=True)
    return pa.csv.open_csv(path, pa.csv.ReadOptions(use_threads=False, block_size=2**22), convert_options=converting)


if __name__ == "__main__":
    path, folder, types = sys.argv[1:]
    start = time.process_time()
    schema, output = schema_of(types), f"{folder}/rows.parquet"
    with pq.ParquetWriter(output, schema, compression="snappy") as writer:
        for batch in batches(path, schema):
            writer.write(batch)
    seconds = time.process_time() - start
    print(json.dumps({"rows": pq.read_metadata(output).num_rows, "workSeconds": seconds}))
