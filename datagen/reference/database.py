"""The reference page on the experiment database."""

from datagen.expdb import schema
from datagen.reference.markdown import format_page, format_table


def format_database_page() -> str:
    def format_columns(name: str) -> str:
        column_names = [
            f"`{column.name}`"
            for column in schema.metadata.tables[name].c
            if column.name not in schema.SCORES
        ]
        has_scores = "accuracy" in schema.metadata.tables[name].c
        return ", ".join(column_names) + (", and the scores" if has_scores else "")

    table_rows = (
        (f"`{name}`", table.info["about"], format_columns(name))
        for name, table in schema.metadata.tables.items()
    )
    view_query = "\n".join(
        line.strip() for line in schema.build_view_queries("sqlite")["results"].strip().splitlines()
    )
    blocks = [
        "# The experiment database",
        f"This is format {schema.FORMAT}. An older database is "
        "[upgraded](../how-to/query-results.md#older-databases) "
        "when it is opened.",
        "## Tables",
        "A column `NAME_id` refers to the `id` of the table `NAMEs`. In name-value pairs, `value` holds a "
        "number as a number, and `text` holds any value. The [scores](learners.md#scores) are columns.",
        format_table(("Table", "A row is", "Columns"), table_rows),
        "## The view `results`",
        "One row per current run; `all_results` has the same columns, and the "
        "[superseded](../how-to/run-experiments.md#after-an-edit) runs too. `settings` lists the parameters "
        "that differ from the learner's defaults. `bayes_error` is that of the rows tested on: where `test` "
        "names a variant it is the variant's, and where it names a file it is null. `is_lower_bound` "
        "is true where it is only a lower bound, and `clean_bayes_error` is the figure for the clean values. "
        "`ignored` lists the "
        "columns that are [no inputs](learning-problem.md), and `experiments` the experiments that share the "
        "run, both joined by `;`. `converged` is false if any fit issued a `ConvergenceWarning`, and null if "
        "the run is not done or convergence is unknown, as for an ASlib run.",
        f"```sql\n{view_query}\n```",
        "## The view `experiment_results`",
        "The column `experiment`, then those of `results`. A run has a row for each experiment that shares "
        "it, so filter or group by `experiment`.",
        "## The view `shared_accuracy`",
        "One row per experiment, learner (`algorithm`, `settings`, `preprocess`), dataset and evaluation, "
        "for the datasets and evaluations on which every classifier of that experiment has a result. "
        "`accuracy` is the mean over seeds, in which each of the `failed_runs` counts as 0. It also has "
        "`dataset`, `bayes_error`, `dataset_id`, `algorithm_id` and `evaluation_id`.",
    ]
    return format_page(blocks)
