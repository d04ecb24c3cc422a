"""The declarations of `<dataset>`, `<variant>` and `<goal>`."""

from datagen.attgens.element import ATTGEN
from datagen.errors import DatagenError
from datagen.models.concepts.element import CONCEPT
from datagen.models.corruption.missing import MISSING
from datagen.models.corruption.noise import NOISE
from datagen.models.pilot import TOLERANCE
from datagen.models.source import SOURCE
from datagen.models.structures import STRUCTURES
from datagen.spec import limits, literals, ranges, values
from datagen.spec.declarations import Element, Field
from datagen.spec.templating import SEED, parse_settings

NAME = Field("name", values.parse_file_name, "Names the output file. Default: the spec file's stem.")
ROWS = Field("rows", values.create_integer_parser(0, limits.ROWS), "The number of rows.", "1000")
TARGET = Field("target", str, "The attribute to predict, which is written last. Default: the last concept's.")
HORIZON = Field(
    "horizon",
    values.create_integer_parser(1, limits.ROWS),
    "The size at which goals are solved, and the span of `row` in a calibration. Default: `rows`.",
)

CORRUPTIONS = {corruption.element.tag: corruption for corruption in (NOISE, MISSING)}


def _parse_variant_name(text: str) -> str:
    if text.lower().rpartition(".")[2] == "truth":
        raise DatagenError("that is the name of the truth file; choose another")
    return values.parse_file_name(text)


VARIANT_NAME = Field("name", _parse_variant_name, "Its file is NAME.VARIANT.arff.", required=True)
VARIANT_SET = Field(
    "set", lambda text: parse_settings(literals.split_list(text)), "Parameters to override: `shift=2;flip=0`."
)
VARIANT_ROWS = Field("rows", ROWS.parse, "The number of rows. Default: that of the base.")
VARIANT_PAIRED = Field(
    "paired",
    values.parse_boolean,
    "Its rows are the base's individuals: every cell keeps its uniform number. A child `<attgen>` is then "
    "an intervention, and may replace a concept.",
    "false",
)
VARIANT = Element(
    "variant",
    "Another sample, such as a test set, that overrides parameters but inherits the base's concepts "
    "and scalings. A child `<attgen>` replaces the base's attribute of that name; any child `<noise>` or "
    "`<missing>` replaces all those of the base.",
    (VARIANT_NAME, VARIANT_SET, VARIANT_ROWS, VARIANT_PAIRED),
    lambda: (ATTGEN, NOISE.element, MISSING.element),
)

GOAL_FEATURE = Field(
    "feature",
    str.strip,
    "A [meta-feature](meta-features.md), or `truth.NAME` for a [statistic](truth.md#statistics).",
    required=True,
)
GOAL_VALUE = Field(
    "value", values.FINITE, "The feature's mean over samples of `horizon` rows.", required=True
)
GOAL_TOLERANCE = Field(
    "tolerance",
    values.POSITIVE,
    "The maximum absolute deviation. Default: 2% of the value (.01 for 0), or twice the feature's standard "
    "deviation between samples if that is larger.",
)
GOAL = Element(
    "goal",
    "A required value of a feature. The dataset's free parameters are solved for all its goals at once, "
    "on pilot samples. A goal that cannot be met is refused, with the nearest value reached.",
    (GOAL_FEATURE, GOAL_VALUE, GOAL_TOLERANCE),
)
PARAM = Element(
    "param",
    "A parameter, for `${...}` in any XML attribute. Directly in `<dataset>`, `--set` overrides it, and it "
    "may be free: it then has `values` or a range, from which a value is found that meets the goals.",
    ranges.FIELDS,
)

ROOT = Element(
    "dataset",
    "One dataset. An element may refer to a later one. Columns keep their order, but the target is last.",
    (NAME, ROWS, SEED, TARGET, HORIZON, TOLERANCE),
    lambda: (
        ATTGEN,
        *(structure.element for structure in STRUCTURES),
        SOURCE,
        CONCEPT,
        NOISE.element,
        MISSING.element,
        VARIANT,
        GOAL,
        PARAM,
    ),
)
