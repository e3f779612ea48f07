import numpy as np
import pytest

from framewalk.errors import OpError
from tests.ops.harness import model_of
from tests.ops.tables import TableGraph


def test_a_lookup_has_the_shape_of_its_keys_and_values():
    table = TableGraph("MutableHashTableOfTensorsV2", "string", "float32", value_shape=(2,))
    found = table.add("LookupTableFind", [b"a", b"b", b"c"], [0.0, 0.0])
    assert model_of(table.graph_def).infer()[f"{found}:0"].shape == (3, 2)


def test_entries_outlive_a_run_until_a_reset():
    table = TableGraph("MutableHashTableV2", "string", "int32")
    insert = table.add("LookupTableInsert", [b"a"], [5])
    found = table.add("LookupTableFind", [b"a", b"b"], -1)
    model = model_of(table.graph_def)
    model.run([], targets=[insert])
    assert model.run([found])[0].tolist() == [5, -1]
    model.reset()
    assert model.run([found])[0].tolist() == [-1, -1]


def test_a_table_must_be_initialised():
    table = TableGraph("HashTableV2", "string", "int32", shared_name="words")
    found = table.add("LookupTableFind", b"a", 0)
    with pytest.raises(OpError, match="Table words is not initialised"):
        model_of(table.graph_def).run([found])


def test_a_vocabulary_is_read_only_from_an_allowed_folder(tmp_path):
    (tmp_path / "words").write_text("cat\ndog\n")
    table = TableGraph("HashTableV2", "string", "int64")
    fill = table.add(
        "InitializeTableFromTextFile", bytes(tmp_path / "words"), key_index=-2, value_index=-1
    )
    found = table.add("LookupTableFind", b"dog", np.int64(-1))
    with pytest.raises(OpError, match="outside the model's folder"):
        model_of(table.graph_def).run([], targets=[fill])
    model = model_of(table.graph_def, tmp_path)
    model.run([], targets=[fill])
    assert model.run([found])[0] == 1


def test_an_offset_is_added_to_int32_values_from_a_file(tmp_path):
    (tmp_path / "words").write_text("a\t1\nb\t2\n")
    table = TableGraph("HashTableV2", "string", "int32")
    columns = {"key_index": 0, "value_index": 1, "offset": 10}
    fill = table.add("InitializeTableFromTextFile", bytes(tmp_path / "words"), **columns)
    found = table.add("LookupTableFind", [b"a", b"b"], -1)
    model = model_of(table.graph_def, tmp_path)
    model.run([], targets=[fill])
    assert model.run([found])[0].tolist() == [11, 12]
