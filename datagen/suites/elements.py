"""The declaration of `<suite>`."""

from datagen.engine.elements import ROOT as DATASET
from datagen.spec import limits, ranges, values
from datagen.spec.declarations import Element, Field
from datagen.spec.templating import SEED as DATASET_SEED

SAMPLED_DESIGNS = ("lhs", "sobol", "random")

NAME = Field(
    "name", values.parse_file_name, "Names the output directory and its files. Default: the spec file's stem."
)
DESIGN = Field(
    "design",
    values.Choice(("factorial", *SAMPLED_DESIGNS, "list")),
    "How the points are chosen: every combination of the factors' values; `size` points of a Latin "
    "hypercube, of a scrambled Sobol sequence or at random; or each `<dataset>` once, with its own name "
    "and seed, as `expand` writes it.",
    "factorial",
)
SIZE = Field(
    "size",
    values.create_integer_parser(1, limits.DATASETS),
    "The number of points of `lhs`, `sobol` and `random`.",
)
REPLICATES = Field(
    "replicates",
    values.create_integer_parser(1, limits.DATASETS),
    "The number of seeds, and so of models, at each point.",
    "1",
)
SEED = Field("seed", DATASET_SEED.parse, "Fixes the points, and the seed of every dataset.", "0")
LEVELS = Field(
    "levels",
    values.create_integer_parser(2, limits.ITEMS),
    "Takes this many evenly spaced values of the range, as `factorial` needs unless it is `integer`.",
)

FACTOR = Element(
    "param",
    "A factor of the design, with `values` or a range; or with `value`, a constant or a function of other "
    "parameters. It overrides a template's own `<param>` of that name.",
    (*ranges.FIELDS, LEVELS),
)
ROOT = Element(
    "suite",
    f"A family of at most {limits.DATASETS.maximum:,} datasets: each `<dataset>` template, "
    "at each point of the design, in each replicate.",
    (NAME, DESIGN, SIZE, REPLICATES, SEED),
    lambda: (FACTOR, DATASET),
)
