"""Resolution of feature, group and summary names to the values to compute."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from datagen.errors import DatagenError, format_suggestion
from datagen.metafeatures.context import FeatureContext, require_applicable
from datagen.metafeatures.declarations import Feature, Measure
from datagen.metafeatures.groups import DEFAULT_GROUPS, GROUPS
from datagen.plugins import PLUGIN_HINT, Plugin, Registry, load_entry_points
from datagen.table import Array, Table

Summary = Callable[[Array], float]
"""A function of the finite values, sorted ascending."""

DEFAULT_SUMMARIES = ("mean", "sd")
UNSUMMARISED = "none"


def _compute_sd(values: Array) -> float:
    require_applicable(len(values) > 1, "there is only one value to summarise")
    return float(np.std(values, ddof=1))


_NAMED_SUMMARIES: dict[str, Summary] = {
    "mean": lambda values: values.sum() / len(values),
    "sd": _compute_sd,
    "min": lambda values: values[0],
    "median": lambda values: float(np.median(values)),
    "max": lambda values: values[-1],
}


def parse_summary(name: str) -> Summary | None:
    """Return the function for a name such as `mean`, `q25` or `hist2of5`, or None if there is none."""
    if percentile := re.fullmatch(r"q(\d\d?|100)", name):
        return lambda values: float(np.percentile(values, int(percentile[1])))
    if (bin_match := re.fullmatch(r"hist([1-9]\d?)of([1-9]\d?)", name)) and int(bin_match[1]) <= int(
        bin_match[2]
    ):
        return lambda values: _compute_bin_share(values, int(bin_match[1]), int(bin_match[2]))
    return _NAMED_SUMMARIES.get(name)


def _compute_bin_share(values: Array, bin_number: int, bin_count: int) -> float:
    scaled = (values - values[0]) / (values[-1] - values[0] or 1)
    return float(np.mean(np.minimum((scaled * bin_count).astype(int), bin_count - 1) == bin_number - 1))


def expand_summaries(names: Sequence[str]) -> list[str]:
    """Return `names` with `quantiles` and each histogram replaced by their components."""
    expanded = []
    for name in names:
        if name == "quantiles":
            expanded += ["min", "q25", "median", "q75", "max"]
        elif match := re.fullmatch(r"histogram|hist([1-9]\d?)", name):
            bin_count = int(match[1] or 10)
            expanded += [f"hist{number}of{bin_count}" for number in range(1, bin_count + 1)]
        elif name == UNSUMMARISED or parse_summary(name):
            expanded.append(name)
        else:
            choices = [*_NAMED_SUMMARIES, "q25", "quantiles", "histogram", "hist5", UNSUMMARISED]
            raise DatagenError(f"there is no summary '{name}'; {format_suggestion(name, choices)}")
    return expanded


Names = str | Sequence[str] | None
PLUGIN_GROUP = "plugins"
"""The group of all registered meta-features."""


def _adapt_plugin(plugin: Plugin) -> Feature:
    if not callable(plugin.definition):
        raise plugin.create_error("is not callable; register a function f(frame, target)")
    prefix, _, measure_name = plugin.name.partition("_")
    if isinstance(MEMBERS.builtins.get(measure_name), Measure) and parse_summary(prefix):
        raise plugin.create_error("has the name of a built-in summary; register it under another name")

    def compute(context: FeatureContext) -> float:
        target = context.target.name if context.target else None
        frame = Table(name="", columns=context.columns, target=target).to_pandas().copy()
        value = plugin.guard(plugin.definition)(frame, target)
        require_applicable(value is not None, "the plugin returned None")
        if not isinstance(value, Real | np.bool_):
            raise plugin.create_error(f"returned {type(value).__name__}; return one number, or None")
        return float(value)

    return Feature(plugin.name, plugin.definition.__doc__ or "", "a plugin", compute)


MEMBERS: Registry[Feature | Measure] = Registry(
    "meta-feature",
    {member.name: member for group in GROUPS.values() for member in group.members},
    _adapt_plugin,
)


def _get_member_names(group_name: str) -> list[str]:
    if group_name == PLUGIN_GROUP:
        load_entry_points()
        return [name for name in MEMBERS if name not in MEMBERS.builtins]
    if group_name not in GROUPS:
        hint = format_suggestion(group_name, [*GROUPS, PLUGIN_GROUP, "all"])
        raise DatagenError(f"there is no group '{group_name}'; {hint}")
    return [member.name for member in GROUPS[group_name].members]


@dataclass(frozen=True)
class SelectedFeature:
    name: str
    member: Feature | Measure
    summary: Summary | None = None


def select_features(
    features: Names = None, groups: Names = None, summaries: Names = None
) -> list[SelectedFeature]:
    """Return the members of `groups`, then `features`; with neither, the members of the default groups."""
    feature_names, group_names = split_names(features), split_names(groups)
    prefixes = expand_summaries(split_names(summaries) or DEFAULT_SUMMARIES)
    if "all" in group_names:
        group_names = [*GROUPS, PLUGIN_GROUP]
    elif not (group_names or feature_names):
        group_names = list(DEFAULT_GROUPS)
    members = [name for group_name in group_names for name in _get_member_names(group_name)]
    selection = [
        selected for name in (*members, *feature_names) for selected in _resolve_name(name, prefixes)
    ]
    return list({selected.name: selected for selected in selection}.values())


def get_feature_names(groups: Names = None, summaries: Names = None) -> list[str]:
    """Return the names of the features that `describe` computes for `groups`, in order."""
    return [selected.name for selected in select_features(None, groups, summaries)]


def _resolve_name(name: str, prefixes: Sequence[str]) -> Iterable[SelectedFeature]:
    prefix, _, measure_name = name.partition("_")
    if isinstance(member := MEMBERS.builtins.get(measure_name), Measure) and parse_summary(prefix):
        return [SelectedFeature(name, member, parse_summary(prefix))]
    member = MEMBERS.get(name)
    if isinstance(member, Feature):
        return [SelectedFeature(name, member)]
    if member:
        return [
            SelectedFeature(
                name if summary_name == UNSUMMARISED else f"{summary_name}_{name}",
                member,
                parse_summary(summary_name),
            )
            for summary_name in prefixes
        ]
    hint = format_suggestion(name, get_feature_names("all"))
    raise DatagenError(f"there is no meta-feature '{name}'; {hint}; {PLUGIN_HINT}")


def split_names(names: Names) -> list[str]:
    items = [names] if isinstance(names, str) else () if names is None else names
    return [part.strip() for name in items for part in name.replace(";", ",").split(",") if part.strip()]
