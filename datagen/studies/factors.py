"""The levels of a factor, and the blocks of runs in which all other factors are constant."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from datagen.studies.adjustment import select_covariates
from datagen.studies.expressions import format_level
from datagen.studies.run_table import RunTable
from datagen.studies.variables import PROPERTIES

MAX_LEVEL_COUNT = 12
_BIN_COUNT = 4
_STEP_PATTERN = re.compile(r"([^;()]+)(\((?:[^()]|\([^()]*\))*\))?")
_DATASET_KEYS = ["dataset_id", "evaluation_id"]
_DATASET_VARIABLES = ("rows", "attributes", "classes", "bayes_error", "clean_bayes_error")


@dataclass(frozen=True, eq=False)
class Factor:
    """A factor, with the level and block of each run."""

    name: str
    table: pd.DataFrame
    """The runs that have a level, with the columns `level`, an ordered categorical, and `block`."""
    is_observational: bool = False
    """Whether the factor is observational, so that its effect may be confounded."""
    confounders: tuple[str, ...] = ()
    covariates: pd.DataFrame | None = None
    """In a sampled design, the other factors that the effect is adjusted for, aligned with `table`."""


def list_designed_factors(runs: RunTable) -> list[str]:
    """Return the names of the factors that the experiments set to more than one value."""
    table = runs.table
    names = _list_varying_variables(runs, "data", table)
    for _, setups in table.drop_duplicates(["setup_id"]).groupby("algorithm"):
        names += _list_varying_variables(runs, "param", setups)
    has_steps = table["preprocess"].nunique() > 1
    return [*dict.fromkeys(names), *["preprocess"] * has_steps]


def create_factor(runs: RunTable, factor_name: str) -> Factor:
    """Return the factor `factor_name`, a variable or a preprocessing step, with its blocks in `runs`."""
    table = runs.table
    chains = {chain: _STEP_PATTERN.findall(chain) for chain in table["preprocess"].unique()}
    if factor_name != "none" and any(factor_name == name for steps in chains.values() for name, _ in steps):
        return _create_step_factor(table, factor_name, chains)
    name = runs.variables.resolve_name(table, factor_name)
    values, prefix = runs.get_values(name), name.partition(".")[0]
    table = table.assign(level=create_levels(values))[values.notna()]
    is_binned = table["level"].nunique() < values.nunique()
    learner_keys = ["algorithm", "settings"]
    block_keys, covariate_prefix = {
        "data": (["unit", "evaluation_id", "learner"], "data"),
        "param": ([*_DATASET_KEYS, "algorithm", "preprocess"], "param"),
        "step": ([*_DATASET_KEYS, *learner_keys], "step"),
        "preprocess": ([*_DATASET_KEYS, *learner_keys], None),
        "settings": ([*_DATASET_KEYS, "algorithm", "preprocess"], None),
        "learner": (_DATASET_KEYS, None),
        **dict.fromkeys(("method", "test"), (["dataset_id", "learner"], None)),
        **dict.fromkeys(("algorithm", "profile", *PROPERTIES), ([*_DATASET_KEYS, "preprocess"], None)),
    }.get(prefix, (["evaluation_id", "learner"], None))
    blocks = table.groupby(block_keys, sort=False).ngroup()
    if prefix == "data" and not is_comparable(blocks, table["level"]).any():
        # A sampled design: each point has its own seed, and the other factors are randomised.
        other_factors = table[[]].assign(
            **{
                other_name: runs.variables.get_values(table, other_name)
                for other_name in _list_varying_variables(runs, "data", table)
                if other_name != name
            }
        )
        covariates, associated_names = select_covariates(table, other_factors)
        table = table.assign(block=table.groupby(block_keys[1:], sort=False).ngroup())
        return Factor(name, table, False, associated_names, None if covariates.empty else covariates)
    if prefix == "step":
        steps = {chain: ";".join(step for step, _ in chain_steps) for chain, chain_steps in chains.items()}
        blocks = _refine_blocks(blocks, table["preprocess"].map(steps))
    confounders = []
    candidates = {
        covariate: runs.variables.get_values(table, covariate)
        for covariate in _list_varying_variables(runs, covariate_prefix, table)
    }
    for covariate in sorted(
        candidates.keys() - {name}, key=lambda covariate: (candidates[covariate].nunique(), covariate)
    ):
        refined_blocks = _refine_blocks(blocks, candidates[covariate])
        # A derived or jointly sampled parameter covaries with the factor, and cannot be held constant.
        is_derived = prefix == "data" and _is_determined_by_level(refined_blocks, blocks, table["level"])
        min_comparable_count = is_comparable(blocks, table["level"]).sum() / 2 if is_binned else 0
        if not is_derived and is_comparable(refined_blocks, table["level"]).sum() > min_comparable_count:
            blocks = refined_blocks
        else:
            confounders.append(covariate)
    is_observational = prefix in ("meta", "truth", "concept", "profile") or name in (
        *_DATASET_VARIABLES,
        *PROPERTIES,
    )
    return Factor(name, table.assign(block=blocks), is_observational, tuple(confounders))


def create_levels(values: "pd.Series[Any]", max_level_count: int = MAX_LEVEL_COUNT) -> "pd.Series[Any]":
    """Return `values` as an ordered categorical: `none`, then numbers, then text.

    More than `max_level_count` distinct numbers are binned at their quartiles.
    """
    distinct = values.dropna().unique().tolist()
    if pd.api.types.is_numeric_dtype(values) and len(distinct) > max_level_count:
        quartiles = np.unique(values.quantile(np.arange(1, _BIN_COUNT) / _BIN_COUNT, interpolation="lower"))
        bins = pd.Series(np.searchsorted(quartiles, values), values.index).where(values.notna())
        bin_ranges = values.groupby(bins).agg(["min", "max"])
        edges = np.unique(bin_ranges)
        digits = next(
            digit_count
            for digit_count in range(3, 18)
            if len({f"{edge:.{digit_count}g}" for edge in edges}) == len(edges)
        )
        names = [
            " to ".join(format_level(float(f"{edge:.{digits}g}")) for edge in pair)
            for pair in bin_ranges.to_numpy()
        ]
        texts = dict(zip(bin_ranges.index, names, strict=True))
        values = bins
    else:
        ordered = sorted(distinct, key=lambda value: (value != "none", isinstance(value, str), value))
        texts = {value: format_level(value) for value in ordered}
    return values.map(texts).astype(pd.CategoricalDtype(list(dict.fromkeys(texts.values())), ordered=True))


def _create_step_factor(table: pd.DataFrame, step: str, chains: dict[str, list[tuple[str, str]]]) -> Factor:
    """Return the factor that compares chains with `step` to the same chains without it."""
    other_steps, step_levels = {}, {}
    for chain, steps in chains.items():
        other_steps[chain] = ";".join(
            name + arguments for name, arguments in steps if name not in (step, "none")
        )
        step_levels[chain] = ";".join(name + arguments for name, arguments in steps if name == step) or "none"
    blocks = table.groupby([*_DATASET_KEYS, "algorithm", "settings"], sort=False).ngroup()
    run_chains = table["preprocess"]
    return Factor(
        step,
        table.assign(
            level=create_levels(run_chains.map(step_levels)),
            block=_refine_blocks(blocks, run_chains.map(other_steps)),
        ),
    )


def _list_varying_variables(runs: RunTable, prefix: str | None, table: pd.DataFrame) -> list[str]:
    if prefix is None:
        return []
    all_values = runs.variables.read_table(prefix)
    values = all_values.reindex(table[all_values.index.name].unique())
    # The experiment's seed and ASlib's folds are not factors.
    return [
        name
        for name in values.columns
        if values[name].nunique() > 1 and not name.endswith(("random_state", ".cv_fold"))
    ]


def _refine_blocks(blocks: "pd.Series[int]", by: "pd.Series[Any]") -> "pd.Series[int]":
    return blocks.groupby([blocks, pd.factorize(by)[0]], sort=False).ngroup()


def _is_determined_by_level(
    refined_blocks: "pd.Series[int]", blocks: "pd.Series[int]", levels: "pd.Series[Any]"
) -> bool:
    """Return whether `refined_blocks` splits `blocks`, and only between `levels`."""
    return (
        refined_blocks.nunique() > blocks.nunique()
        and _refine_blocks(refined_blocks, levels).max() == _refine_blocks(blocks, levels).max()
    )


def is_comparable(blocks: "pd.Series[int]", levels: "pd.Series[Any]") -> "pd.Series[bool]":
    """Return for each run whether its block contains another level."""
    return levels.cat.codes.groupby(blocks).transform("nunique") > 1
