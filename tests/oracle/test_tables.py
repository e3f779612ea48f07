import numpy as np
import pytest
import tensorflow as tf

from framewalk import FramewalkError
from tests.internals import loaded
from tests.ops.harness import model_of
from tests.ops.tables import TableGraph
from tests.oracle.exports import check_frozen, check_saved
from tests.oracle.harness import assert_same, assert_sound, draw, import_graph, seeded

PAIRS = [("string", "int64"), ("int64", "string"), ("string", "float32"), ("int32", "float64")]
VERSIONS = pytest.mark.parametrize("version", ["", "V2"])


def in_key_order(results):
    order = np.argsort(results[0])
    return [result[order] for result in results]


def check_steps(table, folder=None):
    """Run each step on both, in one session each. A step that fails must fail on both."""
    model = model_of(table.graph_def, folder)
    types = loaded(model).infer()
    with tf.compat.v1.Session(graph=import_graph(table.graph_def)) as session:
        for name, fetches in table.steps:
            try:
                results = session.run((fetches, name))[0]
            except tf.errors.OpError:
                with pytest.raises(FramewalkError):
                    model.run(fetches, targets=[name])
                continue
            want = [np.array(r, object if isinstance(r, bytes) else None) for r in results]
            got = model.run(fetches, targets=[name])
            if len(fetches) == 2:
                got, want = in_key_order(got), in_key_order(want)
            for fetch, ours, theirs in zip(fetches, got, want, strict=True):
                assert_same(ours, theirs, name=fetch)
                assert_sound(types[fetch], ours, {}, fetch)


def some_keys(rng, shape, dtype):
    keys = rng.integers(6, size=shape)
    return np.array(keys, "S").astype(object) if dtype == "string" else np.array(keys, dtype)


@VERSIONS
@pytest.mark.parametrize("fill", ["InitializeTable", "LookupTableImport"])
@pytest.mark.parametrize(("key", "value"), PAIRS)
def test_tables_that_are_filled_once(key, value, fill, version):
    rng, table = seeded(key, value, fill), TableGraph("HashTable" + version, key, value)
    keys = np.unique(some_keys(rng, 4, key))
    values = draw(rng, keys.shape, value)
    for _ in range(2):
        table.add("LookupTableSize")
        table.add("LookupTableExport", Tkeys=key, Tvalues=value)
        for shape in [(), (0,), (3, 4)]:
            table.add("LookupTableFind", some_keys(rng, shape, key), draw(rng, (), value))
        table.add(fill, keys, values)
    table.add(fill, keys[:1], values[:1])
    table.add("LookupTableInsert", keys, values)
    table.add("LookupTableFind", [True], values[0])
    check_steps(table)


@pytest.mark.parametrize("values", [[1, 1], [1, 2], []])
def test_repeated_keys_and_no_keys(values):
    table = TableGraph("HashTableV2", "int64", "int64")
    table.add("LookupTableImport", np.zeros(len(values), np.int64), np.int64(values))
    table.add("LookupTableFind", np.int64([0, 1]), np.int64(-1))
    table.add("LookupTableFind", np.int64([5, 6]), np.int64([-1, -2]))
    check_steps(table)


@VERSIONS
@pytest.mark.parametrize("element", [(), (2,)])
@pytest.mark.parametrize(("key", "value"), PAIRS)
def test_mutable_tables(key, value, element, version):
    rng = seeded(key, value, element)
    op, attrs = ("OfTensors", {"value_shape": element}) if element else ("", {})
    table = TableGraph(f"MutableHashTable{op}{version}", key, value, **attrs)
    for change in ("Insert", "Insert", "Import", "Insert"):
        table.add("LookupTableExport", Tkeys=key, Tvalues=value)
        table.add(f"LookupTable{change}", some_keys(rng, 3, key), draw(rng, (3, *element), value))
        if version:
            table.add("LookupTableRemove", some_keys(rng, 2, key))
            table.add("LookupTableFind", some_keys(rng, 5, key), draw(rng, (5, *element), value))
        table.add("LookupTableFind", some_keys(rng, 5, key), draw(rng, element, value))
        table.add("LookupTableSize")
    check_steps(table)


@VERSIONS
@pytest.mark.parametrize(
    ("text", "key", "value", "attrs"),
    [
        (b"a\r\nb c\nd", "string", "int64", {"key_index": -2, "value_index": -1, "offset": 5}),
        (b"a\nb\nc\n", "int64", "string", {"key_index": -1, "value_index": -2, "vocab_size": 2}),
        (b"a\nb\n", "int64", "string", {"key_index": -1, "value_index": -2, "vocab_size": 3}),
        (b"1.5,a\n2,\n", "string", "float32", {"key_index": 1, "value_index": 0, "delimiter": ","}),
        (b"1\t5\n2\t6", "int64", "int32", {"key_index": 0, "value_index": 1, "offset": 10}),
        (b"7\n9\n", "int64", "int64", {"key_index": -2, "value_index": -1}),
        (b"a\t1\nb\n", "string", "int64", {"key_index": 0, "value_index": 1}),
        (b"a\tx\n", "string", "int64", {"key_index": 0, "value_index": 1}),
        (b"a\n\nb\n", "string", "int64", {"key_index": -2, "value_index": -1}),
        (b"a\na\n", "string", "int64", {"key_index": -2, "value_index": -1}),
        (b"", "string", "int64", {"key_index": -2, "value_index": -1}),
    ],
)
def test_vocabulary_files(tmp_path, text, key, value, attrs, version):
    (tmp_path / "words").write_bytes(text)
    table = TableGraph("HashTable" + version, key, value)
    table.add("InitializeTableFromTextFile", bytes(tmp_path / "words"), **attrs)
    table.add("LookupTableExport", Tkeys=key, Tvalues=value)
    check_steps(table, tmp_path)


def anonymous_tables():
    anonymous = {"experimental_is_anonymous": True}
    entries = tf.lookup.KeyValueTensorInitializer(np.int64([1, 2]), np.int64([10, 20]))
    dtypes, none = (tf.int64, tf.int64), np.int64(0)
    return [
        tf.lookup.StaticHashTable(entries, -1, **anonymous),
        tf.lookup.experimental.MutableHashTable(*dtypes, none, **anonymous),
        tf.lookup.experimental.MutableHashTable(*dtypes, np.int64([0, 0]), **anonymous),
        tf.lookup.experimental.DenseHashTable(*dtypes, none, -1, -2, 8, **anonymous),
    ]


def count_and_find(tables, keys):
    for table in tables[1:]:
        table.insert(keys, table.lookup(keys) + 1)
    return [table.lookup(keys) for table in tables]


def test_a_model_keeps_its_anonymous_tables(tmp_path):
    tables, keys = anonymous_tables(), np.int64([2, 3])
    count_and_find(tables, tf.constant(keys[:1]))
    check_saved(lambda keys: count_and_find(tables, keys), [keys], tmp_path, tables)


def test_an_anonymous_table_in_a_function_is_new_in_each_call():
    def count(keys):
        table = tf.raw_ops.AnonymousMutableHashTable(key_dtype=tf.int64, value_dtype=tf.int64)
        before = tf.raw_ops.LookupTableSizeV2(table_handle=table)
        tf.raw_ops.LookupTableInsertV2(table_handle=table, keys=keys, values=keys)
        return before, tf.raw_ops.LookupTableSizeV2(table_handle=table)

    check_frozen(count, [np.int64([2, 3])])
