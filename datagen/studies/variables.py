"""The variables of a run that other tables hold, under their column names in `db export`."""

from contextlib import suppress
from dataclasses import fields
from keyword import iskeyword
from typing import Any

import pandas as pd

from datagen.errors import DatagenError, format_list, format_suggestion, truncate_text
from datagen.expdb import Database, schema
from datagen.expdb.schema import PAIR_TABLES
from datagen.runs import AlgorithmProperties

PROPERTIES = tuple(field.name for field in fields(AlgorithmProperties))
_SCORES = (*schema.SCORES, "seconds")


class VariableReader:
    """Reads each table on first use, and caches it."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._cache: dict[str, pd.DataFrame] = {}

    def read_table(self, prefix: str) -> pd.DataFrame:
        """Return the pairs under `prefix`, with a column per name and a row per foreign key value."""
        if prefix not in self._cache:
            self._cache[prefix] = self._read_pivoted(prefix).add_prefix(f"{prefix}.")
        return self._cache[prefix]

    def list_names(self, prefix: str) -> list[str]:
        """Return the qualified names of the variables under `prefix`."""
        return list(self.read_table(prefix).columns)

    def resolve_name(self, table: pd.DataFrame, name: str) -> str:
        """Return the qualified form of `name`, whose prefix may be omitted if it is unambiguous."""
        if name in (*table.columns, *_SCORES, *PROPERTIES):
            return name
        if (prefix := name.partition(".")[0]) in PAIR_TABLES and name in self.list_names(prefix):
            return name
        for prefixes in (("data", "param", "step"), ("measure",), ("meta",), ("truth", "concept", "profile")):
            matches = [
                qualified_name
                for prefix in prefixes
                if (qualified_name := f"{prefix}.{name}") in self.list_names(prefix)
            ]
            if len(matches) > 1:
                raise DatagenError(
                    f"'{truncate_text(name)}' could be {format_list(matches)}; write one of those"
                )
            if matches:
                return matches[0]
        # The suggestions are truncated, so the suite's factors, the most likely intent, come first.
        ordered_prefixes = dict.fromkeys(("data", *PAIR_TABLES))
        short_names = [
            qualified_name.partition(".")[2]
            for prefix in ordered_prefixes
            for qualified_name in self.list_names(prefix)
        ]
        choices = ["algorithm", "preprocess", *short_names, *_SCORES, *PROPERTIES]
        raise DatagenError(f"nothing is named '{truncate_text(name)}'; {format_suggestion(name, choices)}")

    def shorten_name(self, table: pd.DataFrame, name: str) -> str:
        """Return the qualified `name` without its prefix, if that resolves to the same variable."""
        short_name = name.partition(".")[2]
        with suppress(DatagenError):
            if not iskeyword(short_name) and self.resolve_name(table, short_name) == name:
                return short_name
        return name

    def is_measure(self, name: str) -> bool:
        """Return whether `name` is a score or a stored measure, as opposed to an expression."""
        return name in _SCORES or f"measure.{name.removeprefix('measure.')}" in self.list_names("measure")

    def get_values(self, table: pd.DataFrame, name: str) -> "pd.Series[Any]":
        """Return the variable `name` for each run in `table`."""
        name = self.resolve_name(table, name)
        if name in table.columns:
            return table[name]
        if name in _SCORES:
            return self.get_measure(table, name)
        if name in PROPERTIES:
            values = self._read_columns("algorithms", ", ".join(("id", *PROPERTIES)))[name]
            return table["algorithm_id"].map(values if name == "model_type" else values.astype(float))
        prefix = name.partition(".")[0]
        return table[PAIR_TABLES[prefix][1]].map(self.read_table(prefix)[name]).infer_objects()

    def get_measure(self, table: pd.DataFrame, name: str) -> "pd.Series[float]":
        """Return the score or run-level measure `name`. Times are scaled if machine speeds differ."""
        if name in _SCORES:
            source = ("runs", "id, seconds") if name == "seconds" else ("scores", f'run_id, "{name}"')
            values = table["run_id"].map(self._read_columns(*source)[name]).astype(float)
            speeds = table["speed"].astype(float)
            is_time = name == "seconds" or name.endswith("_time")
            return values * speeds.fillna(1) if is_time and speeds.nunique() > 1 else values
        qualified_name, measure_names = f"measure.{name.removeprefix('measure.')}", self.list_names("measure")
        if qualified_name not in measure_names:
            choices = [*_SCORES, *(measure_name.partition(".")[2] for measure_name in measure_names)]
            raise DatagenError(
                f"there is no measure '{truncate_text(name)}'; {format_suggestion(name, choices)}"
            )
        return self.get_values(table, qualified_name).astype(float)

    def _read_columns(self, table: str, columns: str) -> pd.DataFrame:
        if (sql := f"SELECT {columns} FROM {table}") not in self._cache:
            self._cache[sql] = self.database.query(sql).set_index(columns.partition(",")[0])
        return self._cache[sql]

    def _read_pivoted(self, prefix: str) -> pd.DataFrame:
        table, foreign_key = PAIR_TABLES[prefix]
        text_column = ", text" * ("text" in table.c)
        run_level_filter = " WHERE train_rows IS NULL" * (table is schema.measures)
        rows = self.database.query(
            f"SELECT {foreign_key}, name, value{text_column} FROM {table.name}{run_level_filter}"
        )
        cells = rows.set_index([foreign_key, "name"])
        values = cells["value"].astype(float)
        if not text_column:
            return values.unstack()
        is_text = values.isna() | cells["text"].isin(["True", "False"])
        return values.astype(object).where(~is_text, cells["text"].fillna("None")).unstack().infer_objects()
