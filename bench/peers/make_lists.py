"""make_lists.py FILE COUNT: Parquet with a key and a list of 32 numbers in each row, as one row group for each million."""

import random
import sys

import pyarrow as pa
import pyarrow.parquet as pq

path, count = sys.argv[1], int(sys.argv[2])
random.seed(1)
lists = pa.array([[random.randrange(10**6) / 1000 for _ in range(32)] for _ in range(9973)])
with pq.ParquetWriter(path, pa.schema({"id": pa.int64(), "numbers": lists.type})) as writer:
    for first in range(0, count, 10**6):
        ids = range(first, min(first + 10**6, count))
        writer.write(pa.table({"id": pa.array(ids), "numbers": lists.take([id % len(lists) for id in ids])}))
