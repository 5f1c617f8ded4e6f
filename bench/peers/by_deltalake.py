"""by_deltalake.py FILE FOLDER TYPES KEY: upserts CSV into a local Delta table, which it creates if there is none."""

import json
import sys
import time

import pyarrow as pa
from by_pyarrow import batches, schema_of
from deltalake import DeltaTable, write_deltalake

path, folder, types, key = sys.argv[1:]
start = time.process_time()
schema = schema_of(types)
source = pa.RecordBatchReader.from_batches(schema, batches(path, schema))
if DeltaTable.is_deltatable(folder):
    same_key = " AND ".join(f't."{name}" = s."{name}"' for name in key.split(","))
    differs = " OR ".join(f'(t."{name}" IS DISTINCT FROM s."{name}")' for name in schema.names)
    merge = DeltaTable(folder).merge(source, same_key, source_alias="s", target_alias="t")
    rows = merge.when_matched_update_all(differs).when_not_matched_insert_all().execute()["num_output_rows"]
else:
    write_deltalake(folder, source)
    rows = DeltaTable(folder).count()
print(json.dumps({"rows": rows, "workSeconds": time.process_time() - start}))
