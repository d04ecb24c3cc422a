"""The manual's example queries, which `db serve` offers as Datasette canned queries.

Each comparison averages over the datasets that all compared groups share. A failed run counts with the
worst value, as in `failures.py`.
"""

CANNED_QUERIES = {
    "Which learner is the most accurate?": """
        WITH cells AS (
            SELECT algorithm, settings, preprocess, dataset_id, evaluation_id,
                avg(coalesce(accuracy, 0)) AS accuracy
            FROM results WHERE status IN ('done', 'failed', 'timeout', 'crashed')
            AND (dataset_id, evaluation_id) IN
                (SELECT dataset_id, evaluation_id FROM results WHERE accuracy >= 0)
            GROUP BY 1, 2, 3, 4, 5
        ), shared AS (
            SELECT dataset_id, evaluation_id FROM cells GROUP BY 1, 2
            HAVING count(*) =
                (SELECT count(*) FROM (SELECT DISTINCT algorithm, settings, preprocess FROM cells) c)
        )
        SELECT algorithm, settings, preprocess, avg(accuracy) AS accuracy,
            count(DISTINCT dataset_id) AS datasets
        FROM cells JOIN shared USING (dataset_id, evaluation_id)
        GROUP BY 1, 2, 3 ORDER BY 4 DESC""",
    "How do the learners rank within each experiment?": """
        SELECT experiment, algorithm, settings, preprocess, avg(accuracy) AS accuracy,
            count(DISTINCT dataset_id) AS datasets, sum(failed_runs) AS failed_runs
        FROM shared_accuracy GROUP BY 1, 2, 3, 4 ORDER BY 1, 5 DESC""",
    "What does a parameter do to run time on large datasets?": """
        WITH times AS (
            SELECT value AS leaf_size, dataset_id, evaluation_id, preprocess,
                coalesce(fit_time * speed, max(fit_time * speed) OVER (PARTITION BY evaluation_id, task))
                AS seconds
            FROM results JOIN settings USING (setup_id)
            WHERE algorithm = 'tree' AND name = 'min_samples_leaf' AND rows >= 400
            AND status IN ('done', 'failed', 'timeout', 'crashed')
        ), cells AS (
            SELECT leaf_size, dataset_id, evaluation_id, preprocess, avg(seconds) AS seconds
            FROM times WHERE seconds IS NOT NULL GROUP BY 1, 2, 3, 4
        ), shared AS (
            SELECT dataset_id, evaluation_id, preprocess FROM cells GROUP BY 1, 2, 3
            HAVING count(*) = (SELECT count(DISTINCT leaf_size) FROM cells)
        )
        SELECT leaf_size, avg(seconds) AS seconds, count(DISTINCT dataset_id) AS datasets
        FROM cells JOIN shared USING (dataset_id, evaluation_id, preprocess)
        GROUP BY 1 ORDER BY 1""",
    "How far is each learner from the Bayes error?": """
        SELECT experiment, algorithm, settings, preprocess, value AS flip,
            avg(1 - accuracy - bayes_error) AS excess_error
        FROM shared_accuracy JOIN dataset_params USING (dataset_id)
        WHERE name = 'flip'
        GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2, 3, 4, 5""",
    "Does a kind of algorithm suffer on a kind of data?": """
        SELECT s.experiment, a.fragmentation, m.value < 200 AS is_small, avg(s.accuracy) AS accuracy
        FROM shared_accuracy s JOIN algorithms a ON a.id = s.algorithm_id
        JOIN metafeatures m USING (dataset_id)
        WHERE m.name = 'rows'
        GROUP BY 1, 2, 3 ORDER BY 1, 2, 3""",
    "What went wrong?": """
        SELECT dataset, algorithm, status, converged, error FROM results
        WHERE error IS NOT NULL OR NOT converged""",
}
