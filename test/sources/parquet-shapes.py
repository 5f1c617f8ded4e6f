"""Writes Parquet files with pyarrow into the working folder, and expected.json with what seeded ones hold."""

import base64
import json
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as encryption

dice = random.Random(1)
expected = {}


def random_type(depth):
    kind = dice.choice(["int", "text", "flag", "decimal"] + ["list", "map", "struct"] * depth)
    if kind == "list":
        return pa.list_(field("item", depth - 1))
    if kind == "map":
        return pa.map_(pa.string(), field("value", depth - 1))
    if kind == "struct":
        return pa.struct([field(name, depth - 1) for name in dice.sample(["a", "b.c", "__proto__"], dice.randint(1, 3))])
    precision = dice.randint(1, 38)
    return {"int": pa.int64(), "text": pa.string(), "flag": pa.bool_(), "decimal": pa.decimal128(precision, 0)}[kind]


def field(name, depth):
    return pa.field(name, random_type(depth), nullable=dice.random() < 0.7)


def random_value(of):
    """The value, and its JSON."""
    kind = of.type
    if of.nullable and dice.random() < 0.2:
        return None, "null"
    count = dice.choice([0, 1, 2, 5])
    if pa.types.is_map(kind):
        entries = [(dice.choice(["k", "1", "__proto__"]), *random_value(kind.item_field)) for _ in range(count)]
        return [entry[:2] for entry in entries], "{%s}" % ",".join(f'"{key}":{text}' for key, _, text in entries)
    if pa.types.is_list(kind):
        members = [random_value(kind.value_field) for _ in range(count)]
        return [value for value, _ in members], "[%s]" % ",".join(text for _, text in members)
    if pa.types.is_struct(kind):
        parts = [(part.name, *random_value(part)) for part in kind]
        return dict(part[:2] for part in parts), "{%s}" % ",".join(f'"{name}":{text}' for name, _, text in parts)
    if pa.types.is_decimal(kind):
        limit = 10 ** dice.randint(1, kind.precision) - 1
        number = dice.randint(-limit, limit)
        return Decimal(number), str(number)
    number = dice.getrandbits(64) - 2**63 >> dice.choice([0, 20, 60])
    value = {pa.int64(): number, pa.string(): 'é"\n' * count, pa.bool_(): number > 0}[kind]
    return value, json.dumps(value, ensure_ascii=False)


def write_seeded(name, **options):
    fields = [field(f"c{index}", index % 4) for index in range(24)]
    columns = [[random_value(of) for _ in range(600)] for of in fields]
    table = pa.table([pa.array([value for value, _ in values], of.type) for of, values in zip(fields, columns)], pa.schema(fields))
    if not options.get("use_dictionary", True):
        pq.write_table(table, f"{name}.parquet")
        leaves = pq.ParquetFile(f"{name}.parquet").schema
        options["column_encoding"] = {leaf.path: "DELTA_BINARY_PACKED" for leaf in leaves if leaf.physical_type == "INT64"}
    pq.write_table(table, f"{name}.parquet", row_group_size=400, data_page_size=300, write_batch_size=7, **options)
    texts = [[value if value is None or isinstance(value, str) else text for value, text in values] for values in columns]
    expected[name] = list(zip(*texts))


write_seeded("seeded-1")
write_seeded("seeded-2", data_page_version="2.0", use_dictionary=False)
write_seeded("seeded-older", use_compliant_nested_type=False, store_decimal_as_integer=True, compression="zstd")
json.dump(expected, open("expected.json", "w"))

pq.write_table(pa.table({"v": [list(range(20_000)), None, [7]]}), "long-list.parquet", data_page_size=1000)
pq.write_table(pa.table({"v": [[float("nan"), float("-inf"), -0.0, 0.1]]}), "floats.parquet")
pq.write_table(pa.table({"v": pa.array([[(2, "b"), (1, None)]], pa.map_(pa.int32(), pa.string()))}), "int-keys.parquet")
pq.write_table(pa.table({"v": pa.array([None, None], pa.float32())}), "nulls.parquet", data_page_version="2.0", use_dictionary=False, write_statistics=False)
repeated = pa.DictionaryArray.from_arrays(pa.array([0] * 300), ["x" * 100_000])
pq.write_table(pa.table({"v": repeated}), "repeated.parquet")
pq.write_table(pa.table({"v": pa.array([1000] * 999 + [1], pa.timestamp("ns"))}), "one-nano.parquet", use_dictionary=False, data_page_size=1, write_batch_size=50)
groups = pa.table({"id": range(500_000), "v": pa.array(range(0, -500_000, -1), pa.float64()), "w": [f"{n:08}" for n in range(500_000)]})
pq.write_table(groups, "large-group.parquet", compression="none", use_dictionary=False)


def write_spark(name, properties, **options):
    """Julian 0001-01-01, 1500-02-29 and 1582-10-04, and then Gregorian 1582-10-15 and 1970-01-01, each at noon in UTC."""
    days = [-719164, -171596, -141428, -141427, 0]
    micros = [(day * 24 + 12) * 3600 * 10**6 for day in days]
    table = pa.table({
        "day": pa.array(days, pa.date32()),
        "at": pa.array(micros, pa.timestamp("us", "UTC")),
        "days": pa.array([[day] for day in days], pa.list_(pa.date32())),
    })
    metadata = {f"org.apache.spark.{key}": value for key, value in properties.items()}
    pq.write_table(table.replace_schema_metadata(metadata), f"{name}.parquet", **options)


write_spark("spark-2", {"version": "2.4.8"}, use_deprecated_int96_timestamps=True)
write_spark("spark-legacy", {"version": "3.5.1", "legacyDateTime": ""}, coerce_timestamps="ms")
write_spark("spark-int96", {"version": "3.5.1", "legacyDateTime": "", "legacyINT96": ""}, use_deprecated_int96_timestamps=True)
write_spark("spark-zoned", {"version": "3.5.1", "legacyDateTime": "", "timeZone": "America/Los_Angeles"})
write_spark("spark-corrected", {"version": "3.5.1"})


class Keys(encryption.KmsClient):
    def wrap_key(self, key, _):
        return base64.b64encode(key)


for name, is_plain in [("secret-footer", False), ("secret-column", True)]:
    settings = encryption.EncryptionConfiguration(footer_key="f", column_keys={"c": ["ssn"]}, plaintext_footer=is_plain)
    properties = encryption.CryptoFactory(lambda _: Keys()).file_encryption_properties(encryption.KmsConnectionConfig(), settings)
    pq.write_table(pa.table({"id": [1], "ssn": ["x"]}), f"{name}.parquet", encryption_properties=properties)
