"""The elements of an experiment spec."""

from typing import Any

from datagen.experiments import tuning
from datagen.experiments.encoding import ENCODINGS
from datagen.experiments.evaluation import METRIC_NAMES, PREDICTIONS, TIMEOUT, get_methods
from datagen.experiments.learners.builtin import PROPERTIES
from datagen.experiments.runner.describing import parse_groups
from datagen.formats.reading.options import TASKS
from datagen.spec import values
from datagen.spec.declarations import PARAM_NAME, Element, Field
from datagen.spec.ranges import INTEGER, MAX, MIN, SCALE

NAME = Field("name", str, "The name that `db status` shows; by default, the file's stem.")
SEED = Field(
    "seed",
    values.create_integer_parser(0, 2**32 - 1),
    "Fixes the folds, sampled settings and every `random_state`.",
    "0",
)
PRIORITY = Field(
    "priority", values.create_integer_parser(-(10**9), 10**9), "Higher priorities leave the queue first.", "0"
)

SPEC = Field("spec", str, "A dataset or suite spec. Its rows are generated where they are needed.")
SET = Field("set", values.create_list_parser(str), "Overrides the spec's parameters: `flip=.2;shift=1`.")
ROWS = Field("rows", values.create_integer_parser(2), "Overrides the number of rows of the spec's datasets.")
SAMPLE = Field(
    "sample", values.create_integer_parser(), "Which of the spec's independent samples to use.", "0"
)
FILES = Field(
    "files", values.create_list_parser(str), "ARFF, CSV or Parquet files: paths, directories or patterns."
)
TARGET = Field(
    "target", str, "The column to predict in files, if not [the default](learning-problem.md#the-target)."
)
TASK = Field("task", values.Choice(TASKS), "Whether a file's numeric target holds class codes.")
DECIMAL = Field("decimal", values.Choice((".", ",")), "A CSV file's decimal mark, where that is ambiguous.")
NOMINAL = Field("nominal", values.parse_name_patterns, "Columns of files whose numbers are labels.")
TEXT_ENCODING = Field(
    "encoding", str, "The text encoding of CSV and ARFF files, if it is not UTF-8: `cp1252`."
)
HEADER = Field(
    "header", values.parse_boolean, "Whether a CSV file's first row holds names, where that is ambiguous."
)
IGNORE = Field("ignore", values.parse_name_patterns, "Columns of files that are not inputs.")
KEEP = Field(
    "keep",
    values.parse_name_patterns,
    "Columns of files that are inputs even if they are detected as identifiers.",
)
SPEC_ONLY_FIELDS, FILE_ONLY_FIELDS = (
    (SET, ROWS, SAMPLE),
    (TARGET, TASK, NOMINAL, DECIMAL, TEXT_ENCODING, HEADER, IGNORE, KEEP),
)
METAFEATURES = Field(
    "metafeatures",
    parse_groups,
    "Groups of meta-features to store, such as `default;concept;complexity`. The default ones always are.",
)
DATA = Element(
    "data",
    "Datasets, from a `spec` or from `files`.",
    (SPEC, *SPEC_ONLY_FIELDS, FILES, *FILE_ONLY_FIELDS, METAFEATURES),
)

VALUE = Field(
    "value",
    str,
    "One value: a number, `true`, `false`, `None`, a word, a tuple such as `16,8`, a Python dict, or an "
    "estimator such as `sklearn.svm.SVC()`.",
)
VALUES = Field("values", values.create_list_parser(str), "Each of these values in turn.")
SETTING_NAME = Field(
    PARAM_NAME.name, str, "A parameter of the estimator. In a chain, write `step.parameter`.", required=True
)
SETTING = Element(
    "param",
    "A parameter's value, its list of values, or a range. Lists are crossed. `${data.NAME}` is a suite "
    "parameter of the dataset, or its `classes`, `rows` or `attributes`.",
    (SETTING_NAME, VALUE, VALUES, MIN, MAX, SCALE, INTEGER),
)

TUNE = Element(
    "tune",
    "Selects the values of its `<param>`s by cross-validation inside each training fold.",
    (tuning.FOLDS, tuning.BUDGET, tuning.METRIC),
    lambda: (SETTING,),
)

WEKA = Field("weka", str, "A Weka classifier or regressor, such as `weka.classifiers.trees.J48`.")
OPTIONS = Field("options", str, "With `weka`: its options as on Weka's command line, such as `-M 5`.")
CLASS = Field("class", str, "Your own scikit-learn estimator: `package.Name`, or `file.py:Name`.")
LABEL = Field("label", str, "Its name in the results, if not that of the learner or class.")
SIZE = Field(
    "size",
    values.create_integer_parser(1, 100_000),
    "How many points to sample from the ranges; by default 10.",
)
ENCODING = Field(
    "encoding",
    values.Choice(tuple(ENCODINGS)),
    "How it receives the rows. A built-in learner has its own default; your own code gets `onehot`.",
)
PROPERTY_FIELDS: tuple[Field[Any], ...] = tuple(
    Field(name, str if name == "model_type" else values.parse_boolean, doc)
    for name, doc in PROPERTIES.items()
)
LEARNER = Field("name", str, "A [built-in learner](learners.md); beside `class` or `weka`, the label.")
ALGORITHM = Element(
    "algorithm",
    "A learner, in each of the settings that its `<param>`s give.",
    (LEARNER, CLASS, WEKA, OPTIONS, LABEL, SIZE, ENCODING, *PROPERTY_FIELDS),
    lambda: (SETTING, TUNE),
)
STEPS = Field("name", str, "`none`, a [step](learners.md#preprocessing), or a chain: `scale;pca`.")
PREPROCESS = Element(
    "preprocess",
    "One alternative for what is done to the rows before learning, fitted on each fold's training rows.",
    (STEPS, CLASS, LABEL, SIZE, ENCODING),
    lambda: (SETTING,),
)


def _collect_method_fields() -> list[Field[Any]]:
    """Every method's attributes. Each method checks its own, so here they are only text."""
    fields_by_name: dict[str, dict[Field[Any], list[str]]] = {}
    for method in get_methods().values():
        for field in method.fields:
            fields_by_name.setdefault(field.name, {}).setdefault(field, []).append(f"`{method.name}`")
    return [
        Field(
            name,
            str,
            " ".join(
                _format_field_doc(field, method_names) for field, method_names in methods_by_field.items()
            ),
        )
        for name, methods_by_field in fields_by_name.items()
    ]


def _format_field_doc(field: Field[Any], method_names: list[str]) -> str:
    return f"For {', '.join(method_names)}: {field.doc}" + (
        f" Default: {field.default}." if field.default else ""
    )


METHOD = Field("method", values.Choice(tuple(get_methods())), "How runs are scored.", "cv")
EVALUATION = Element(
    "evaluation",
    "How to evaluate; without one, by 10-fold cross-validation. "
    + " ".join(f"`{method.name}`: {method.doc}" for method in get_methods().values()),
    (METHOD, TIMEOUT, PREDICTIONS, METRIC_NAMES, *_collect_method_fields()),
)

ROOT = Element(
    "experiment",
    "Runs every combination of its datasets, algorithms, preprocessing alternatives and evaluations.",
    (NAME, SEED, PRIORITY),
    lambda: (DATA, ALGORITHM, PREPROCESS, EVALUATION),
)
