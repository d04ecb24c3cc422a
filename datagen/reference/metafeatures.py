"""The reference page on meta-features."""

import textwrap

from datagen.metafeatures import raynaut, sampling
from datagen.metafeatures.declarations import Measure
from datagen.metafeatures.groups import DEFAULT_GROUPS, GROUPS
from datagen.reference.markdown import format_page, format_table

_INTRODUCTION = f"""\
# Meta-features

The default groups are {", ".join(f"`{name}`" for name in DEFAULT_GROUPS)}.
[Describe a dataset](../how-to/describe-data.md) shows how to ask for others.

- A feature that does not apply is null, with a reason.
- No feature but `AutoCorrelation` depends on the order of rows or columns, or on what labels are called.
- A missing cell removes only itself from a statistic. An infinite number counts as missing, a date as its
  milliseconds since 1970, and text as a label.

## Summaries

A name written `*_skewness` is a measure with many values. Put a summary in place of the star:
`mean_skewness`. Values that are not defined, such as a constant attribute's skewness, are left out.

| Summary | Gives |
| --- | --- |
| `mean`, `sd` | The mean and the standard deviation (n - 1). These are the default |
| `min`, `median`, `max`, `q0` to `q100` | Order statistics, interpolated linearly |
| `quantiles` | `min`, `q25`, `median`, `q75` and `max` |
| `histogram`, `histN` | The shares in 10 or N equal parts of the range, as in `hist1of10_skewness` |
| `none` | Every value, named as in `skewness[age]` |

## Samples

Expensive measures use a random sample of the rows that have a target, of the size that each group states. The
sample is chosen by hashing the rows' content, so the same data always gives the same figures. Wide data gets
fewer rows: at most {sampling.MAX_CELLS:,} cells, but at least {sampling.MIN_ROWS} rows.

The hash also assigns the folds, and depends on every digit. Changing a column's unit or origin changes the
hash, and so may another CPU, through the last digits of generated numbers. Landmarkers and the `model` group
then vary as between two random sets of folds: usually by a few percent, but R² on a few hundred rows with a
heavy-tailed target can vary by .2 or more. To reproduce such figures exactly, keep the data file.

In a sample, a missing number is its attribute's mean, and a missing label is a label. A nominal attribute is
a set of indicators for its {sampling.MAX_LABELS} most frequent labels that occur twice or more, so
identifiers drop out. Distances are Euclidean, with numbers scaled from 0 to 1 and different labels 1 apart.

Where rows differ mainly in their labels, an edited cell can draw another sample. On data with more rows than
a group's sample, its features then move as they would between two samples. Even on fewer rows, one
missing cell in such data can move the `model` group's depths and spreads by a tenth or more.

## What the definitions were checked against

The Source column credits the work that defined or surveyed a measure. The definitions were not checked
against those papers, and some differ on purpose. This page says what is computed.

These are the checks:

- The summaries and references in pymfe 0.4.4's documentation: what shared measures mean, and most credits.
- pymfe's figures for the wine data: much of `statistical`, the class shares and entropy, `f3`, `f4` and `l2`.
  Also most of `model`, if it is given the one plain tree that pymfe grows; our mean of many differs.
- scikit-learn, SciPy and pandas: moments, correlations, components, entropies, a tree's splits, `l1`, `l2`,
  and the landmarkers not named below.
- The qualities that OpenML publishes: `openml`. They count identifiers, so name those in `--keep`.
- This page's formulas, implemented naively: concentrations, `f1`, `f1v`, `f2`, `n1`, `n2`, `n3`, `lsc` and
  `concept_variation`.

No outside figure confirms `random_tree`, `worst_stump`, `l3`, `n4`, `t1`, the `concept` group or the
distance.
"""

_DISTANCE = f"""\
## The distance between datasets

`datagen.metafeatures.distance` follows Raynaut's idea of comparing attributes one to one, where summaries
would blur them. It is the mean of two parts, each from 0 to 1:

1. The mean absolute difference in {", ".join(f"`{name}`" for name in raynaut.DATASET_PROPERTY_SCALES)}.
2. The mean difference between attributes, paired so that the total is least. An attribute is described by its
   type, missing share, distinct share, most frequent value's or bin's share, entropy, mutual information and
   concentration with the target, skewness, kurtosis and outliers. A surplus attribute is paired with an empty
   one, in which all of these are absent.

An absent value differs by 1 from a present one. Only the pairing is Raynaut's, and it was not checked against
the paper. The properties, their scales and their weights are our own, so the figures cannot be compared with
published ones. The scales are fixed, so a distance depends on its two datasets alone.
Beyond {raynaut.MAX_ATTRIBUTES:,} attributes, an even selection of that many is used.
"""


def format_metafeatures_page() -> str:
    blocks = [_INTRODUCTION]
    for group in GROUPS.values():
        rows = (
            (f"`{'*_' * isinstance(member, Measure)}{member.name}`", member.definition, member.source)
            for member in group.members
        )
        table = format_table(("Feature", "Definition", "Source"), rows)
        blocks += [f"## `{group.name}`", textwrap.fill(group.description, 110), table]
    return format_page([*blocks, _DISTANCE])
