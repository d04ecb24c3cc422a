"""The answer to an experiment's question: the best learner, and the interactions that qualify it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from datagen.errors import DatagenError, format_list
from datagen.reports.factor_charts import compute_factor_means, format_factor_name, plot_factors
from datagen.reports.page import Part, create_table
from datagen.studies import effect, regress
from datagen.studies.factors import MAX_LEVEL_COUNT, list_designed_factors
from datagen.studies.performance_matrix import PerformanceMatrix
from datagen.studies.run_table import RunTable
from datagen.studies.statistics import DEFAULT_ALPHA, TOO_FEW_UNITS

_MAX_SETTINGS = 6
_MAX_INTERACTIONS = 4
_LEADING_COMMENT = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<!--(.*?)-->", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Interaction:
    """A significant dependence of the effect of `setting` on the dataset factor `factor`, in `runs`."""

    setting: str
    factor: str
    variance_share: float
    runs: RunTable


def read_questions(runs: RunTable, experiment: str | None) -> list[Part]:
    """Return the comment that opens the latest spec of `experiment`, or of each experiment."""
    specs = runs.database.query("SELECT name, spec FROM experiments ORDER BY updated, id")
    return [
        f"The experiment {name} asks: {' '.join(match[1].split())}"
        for name, spec in specs.drop_duplicates("name", keep="last").dropna().itertuples(index=False)
        if experiment in (None, name) and (match := _LEADING_COMMENT.match(spec))
    ]


def describe_best(ranks: pd.DataFrame, matrix: PerformanceMatrix) -> list[str]:
    """Name the best of `ranks`, the result of `compare`, and explain it if rank and mean disagree."""
    table = ranks.set_index("learner")
    by_rank, by_mean = str(table["mean_rank"].idxmin()), str((matrix.sign * table["mean"]).idxmax())
    mean_text = f"the best mean {matrix.measure} ({table['mean'][by_mean]:.3g})"
    rank_text = f"the best mean rank ({table['mean_rank'][by_rank]:.2f})"
    if by_rank == by_mean:
        sentences = [f"Over all datasets, {by_rank} has {rank_text} and {mean_text}."]
    else:
        differences = matrix.scores[by_rank] - matrix.scores[by_mean]
        leads, deficits = differences[differences > 0], -differences[differences < 0]
        sentences = [
            f"Over all datasets, {by_rank} has {rank_text}, but {by_mean} has {mean_text}.",
            "A rank counts how many learners one beats on a dataset, and a mean counts by how much.",
            f"Of {len(differences):,} datasets, {by_rank} is ahead of {by_mean} on {_describe_gaps(leads)}, "
            f"and behind on {_describe_gaps(deficits)}.",
        ]
        if len(leads) <= len(deficits):
            sentences.append(f"So {by_rank} owes its rank to its results against the other learners.")
    first, is_tied = table.index[0], table["ties_with_best"].iloc[1:]
    if (is_tied == TOO_FEW_UNITS).any():
        sentences.append(f"There are {TOO_FEW_UNITS} whether the learners differ.")
    elif len(tied := is_tied.index[is_tied.astype(bool)]):
        sentences.append(f"{first} is not significantly better than {format_list(tied)}.")
    else:
        sentences.append(f"{first} is significantly better than every other learner.")
    return [" ".join(sentences)]


def _describe_gaps(gaps: "pd.Series[float]") -> str:
    return f"{len(gaps):,}, by {gaps.mean():.2g} on average" if len(gaps) else "none"


def find_interactions(runs: RunTable, measure: str) -> tuple[list[Interaction], list[str]]:
    """Return the significant interactions, the largest first, and notes on the tests.

    Each setting, and the learner, has its own regression on the dataset factors.
    """
    names = list_designed_factors(runs)
    interactions, notes, is_tested = [], [], False
    for setting, setting_runs in _iter_settings(
        runs, [name for name in names if not name.startswith("data.")]
    ):
        factors = [name for name in names if name.startswith("data.") and _is_usable(setting_runs, name)]
        if not factors:
            continue
        has_levels = setting_runs.get_values(setting).nunique() <= MAX_LEVEL_COUNT
        term = f"C({setting})" if has_levels else setting
        try:
            table = regress(f"{term} * ({' + '.join(factors)})", setting_runs, measure=measure)
        except DatagenError as error:
            notes.append(f"The interactions of {setting} are not tested: {error.diagnostics[0].message}.")
            continue
        for factor in factors:
            rows = table[table["source"] == f"{term}:{factor}"]
            is_tested |= bool(rows["p_value"].notna().any())
            if rows["significant"].any():
                interactions.append(Interaction(setting, factor, rows["variance_share"].sum(), setting_runs))
    if interactions:
        notes.append(
            "These interactions are significant in a regression on the suite's factors, with errors "
            "clustered by unit and Holm's correction for each setting. The means by level are not adjusted."
        )
    elif is_tested:
        notes.append("No difference between learners or settings depends significantly on a suite's factor.")
    return sorted(interactions, key=lambda interaction: -interaction.variance_share), notes


def _is_usable(runs: RunTable, name: str) -> bool:
    values = runs.get_values(name)
    return (
        name.removeprefix("data.").isidentifier()
        and not values.hasnans
        and 1 < values.nunique() <= (len(values) if values.dtype.kind in "iuf" else MAX_LEVEL_COUNT)
    )


def _iter_settings(runs: RunTable, names: list[str]) -> Iterator[tuple[str, RunTable]]:
    """Yield each of `names` with the runs of each algorithm that varies it, and then the learner."""
    for name in names[:_MAX_SETTINGS]:
        values = runs.get_values(name)
        for algorithm, count in values.groupby(runs.table["algorithm"]).nunique().items():
            if count > 1:
                yield name, runs.select_rows((runs.table["algorithm"] == algorithm) & values.notna(), "")
    if runs.table["algorithm"].nunique() > 1:
        yield "learner", runs


def create_interaction_parts(all_runs: RunTable, measure: str | None) -> list[Part]:
    """Return a sentence for each significant interaction, with a figure and a table for a setting's."""
    runs, measure = all_runs.select_measure(measure)
    interactions, notes = find_interactions(runs, measure)
    parts: list[Part] = []
    settings = [interaction for interaction in interactions if interaction.setting != "learner"]
    for number, interaction in enumerate(settings[:_MAX_INTERACTIONS], 1):
        setting, factor = interaction.setting, interaction.factor
        effects = effect(setting, interaction.runs, measure=measure, by=factor)
        parts += [
            _describe_setting(interaction, effects, measure),
            plot_factors(interaction.runs, [setting], [factor], measure, name=f"interaction-{number}"),
            create_table(effects),
        ]
    if omitted := settings[_MAX_INTERACTIONS:]:
        pairs = dict.fromkeys(f"{item.setting} with {item.factor}" for item in omitted)
        parts.append(f"Smaller interactions: {', '.join(pairs)}.")
    parts += [_describe_learners(item, measure) for item in interactions if item.setting == "learner"]
    return [*parts, *notes]


def _describe_setting(interaction: Interaction, effects: pd.DataFrame, measure: str) -> str:
    """Describe the level whose effect varies most between the levels of the dataset factor."""
    ranges = effects.groupby(["level", "baseline"])["effect"].agg(lambda values: values.max() - values.min())
    level, baseline = ranges.index[int(ranges.argmax())]
    rows = effects[(effects["level"] == level) & (effects["baseline"] == baseline)]
    factor_name = format_factor_name(interaction.factor)
    changes = [
        f"{change:+.2g} where {factor_name} is {within.partition(f'{interaction.factor}=')[2]}"
        for change, within in zip(rows["effect"], rows["within"], strict=True)
    ]
    return (
        f"For {interaction.runs.table['algorithm'].iloc[0]}, the effect of "
        f"{format_factor_name(interaction.setting)} depends on {factor_name}, which its pooled effect hides: "
        f"{level} against {baseline} changes {measure} by {', by '.join(changes)}."
    )


def _describe_learners(interaction: Interaction, measure: str) -> str:
    runs, factor_name = interaction.runs, format_factor_name(interaction.factor)
    means = compute_factor_means(runs, interaction.factor, (), DEFAULT_ALPHA)
    text = (
        f"The differences between the learners depend on {factor_name} "
        f"({interaction.variance_share:.1%} of the variance)."
    )
    if runs.scale.maximize is None:
        return text
    best = means.sort_values("mean", ascending=not runs.scale.maximize).drop_duplicates("level")
    if best["line"].nunique() == 1:
        return f"{text} Still, {best['line'].iloc[0]} has the best mean {measure} at every level."
    winners = [
        f"{row['line']} ({row['mean']:.3g}) where {factor_name} is {row['level']}"
        for row in best.sort_values("level_order").to_dict("records")
    ]
    return f"{text} The best mean {measure} is that of {'; '.join(winners)}."
