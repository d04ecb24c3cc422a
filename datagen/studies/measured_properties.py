"""Store each setup's measured profile, for the variables `profile.NAME`."""

import pandas as pd
from sqlalchemy import delete

from datagen.expdb import schema
from datagen.expdb.record_mapping import insert_rows
from datagen.studies.run_table import RunTable

SHARE_COLUMNS = ["bias_share", "variance_share"]


def compute_error_shares(runs: RunTable) -> pd.DataFrame:
    """Return by learner the shares of bias and variance in its error above the Bayes error.

    Only finished `biasvariance` runs with a known Bayes error count. Each dataset's terms are relative to its
    baseline error, so that tasks of different scales can be summed.
    """
    is_decomposed = (runs.table["method"] == "biasvariance") & ~runs.table["is_failed"]
    if not is_decomposed.any():
        return pd.DataFrame(columns=SHARE_COLUMNS, dtype=float)
    table = runs.select_method("biasvariance").join_measures()
    table = table[table["bayes_error"].notna() & (table["baseline_error"] > 0)]
    bias = table["error"] - table["variance"] - table["bayes_error"]
    terms = pd.concat([bias, table["variance"]], axis=1, keys=SHARE_COLUMNS).div(
        table["baseline_error"], axis=0
    )
    sums = terms.groupby(table["learner"]).sum().clip(lower=0)
    return sums.div(sums.sum(axis=1), axis=0).dropna()


def store_profiles(runs: RunTable, profiles: pd.DataFrame) -> int:
    """Store the values of `profiles`, by learner, for each setup that ran without preprocessing.

    They replace the stored values of the same names. Return the number of setups.
    """
    setups = runs.table.loc[runs.table["preprocess"] == "none", ["setup_id", "learner"]].drop_duplicates()
    values = profiles.melt(var_name="name", ignore_index=False).dropna()
    rows = setups.join(values, on="learner", how="inner").drop_duplicates(["setup_id", "name"])
    table = schema.setup_profiles
    with runs.database.connector.begin_write() as connection:
        for setup_id, names in rows.groupby("setup_id")["name"].agg(list).to_dict().items():
            connection.execute(delete(table).where(table.c.setup_id == setup_id, table.c.name.in_(names)))
        insert_rows(connection, table, rows.drop(columns="learner").to_dict("records"))  # type: ignore[arg-type]
    return rows["setup_id"].nunique()
