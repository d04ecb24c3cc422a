"""Inner names that are data: renaming one changes a stored format or a result."""

from dataclasses import fields

import pytest

from datagen.expdb import records, schema
from datagen.expdb.measures import MeasureDefinition


def get_field_names(record_type):
    return {field.name for field in fields(record_type)}


@pytest.mark.parametrize(
    ("record_type", "table", "other_fields"),
    [
        (records.DatasetRecord, schema.datasets, {"params"}),
        (records.AlgorithmRecord, schema.algorithms, {"properties"}),
        (records.SetupRecord, schema.setups, {"algorithm", "settings"}),
        (records.PreprocessingRecord, schema.preprocessings, {"settings"}),
        (records.EvaluationRecord, schema.evaluations, set()),
        (records.RunRecord, schema.runs, {"dataset", "setup", "preprocessing", "evaluation", "label"}),
    ],
)
def test_record_fields_are_column_names(record_type, table, other_fields):
    assert get_field_names(record_type) - set(table.c.keys()) == other_fields


def test_measure_definition_fields_are_the_stored_json_keys():
    assert get_field_names(MeasureDefinition) == {"maximize", "type", "cutoff_time", "cutoff_memory"}
