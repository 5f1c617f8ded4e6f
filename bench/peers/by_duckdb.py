"""by_duckdb.py FILE FOLDER TYPES: CSV, JSON Lines or Parquet to Snappy Parquet, on one thread."""

import json
import sys
import time

import duckdb

OTHER_NAMES = {"datetime2(6)": "timestamptz", "float": "double", "bit": "boolean", "varchar(max)": "varchar", "uniqueidentifier": "varchar"}

path, folder, types = sys.argv[1:]
start = time.process_time()
database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
columns = {name: OTHER_NAMES.get(sql, sql) for name, sql in json.loads(types).items()}
if path.endswith(".parquet"):
    rows = database.read_parquet(path)
elif path.endswith(".jsonl"):
    rows = database.read_json(path, columns=columns, format="newline_delimited")
else:
    rows = database.read_csv(path, header=True, dtype=columns)
output = f"{folder}/rows.parquet"
rows.write_parquet(output, compression="snappy")
seconds = time.process_time() - start
print(json.dumps({"rows": database.read_parquet(output).count("*").fetchall()[0][0], "workSeconds": seconds}))
