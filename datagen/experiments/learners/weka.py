"""Weka's classifiers and regressors, through python-weka-wrapper3. Their parameters are Weka's flags."""

import logging
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from itertools import count
from typing import Any, Self

import numpy as np

from datagen.errors import DatagenError, truncate_text
from datagen.experiments.design_matrix import Attribute, DesignMatrix
from datagen.experiments.learners.builtin import Learner
from datagen.experiments.output_capture import capture_output
from datagen.runs import CLASSIFICATION, REGRESSION
from datagen.spec import literals
from datagen.table import Array

PACKAGE_PREFIX = "weka."
_FLAG_PATTERN = re.compile(r"-(?!Infinity$)([A-Za-z][\w-]*)")
_BASE_PREFIX = "W."
"""Marks a flag after `--`, which belongs to the base classifier that `-W` names."""


@dataclass(frozen=True, eq=False)
class WekaLearner(Learner):
    """A learner whose `source` is a Java class. Only a process that validates or fits it starts a JVM."""

    def with_params(self, **params: Any) -> Self:
        """Return a copy with these flags. `options` holds several, as on Weka's command line."""
        options = params.pop("options", "")
        try:
            tokens = shlex.split(str(options))
        except ValueError as error:
            raise DatagenError(f"cannot split the options '{truncate_text(options)}': {error}") from None
        return super().with_params(**parse_options(tokens) | params)

    def create_estimator(self, task: str, seed: int = 0) -> "WekaEstimator":
        return self._create_default_estimator(task).configure(self.params, seed)  # type: ignore[no-any-return]

    def create_validated_estimator(self, task: str, seed: int = 0) -> "WekaEstimator":
        if self.encoding == "frame":
            raise DatagenError("a Weka learner cannot take encoding='frame'; remove it")
        estimator = self.create_estimator(task, seed)
        estimator.check_task()
        return estimator

    def compute_version(self, task: str) -> str:
        return f"weka {_load_java_class('weka.core.Version').VERSION}"

    def get_changed_parameters(self, task: str) -> dict[str, Any]:
        return dict(self.params)

    def get_unreported_parameters(self, estimator: Any) -> dict[str, Any]:
        return {}


def create_weka_learner(class_name: str) -> WekaLearner:
    """Return the learner for a Java class such as `weka.classifiers.trees.J48`."""
    if not (find_spec("jpype") and find_spec("weka")):
        raise DatagenError(
            f"{truncate_text(class_name)} needs python-weka-wrapper3; install it with "
            "pip install 'datagen[weka]', and a Java runtime such as Debian's default-jre-headless"
        )
    factories = {task: partial(WekaEstimator, class_name, task) for task in (CLASSIFICATION, REGRESSION)}
    return WekaLearner(class_name.rpartition(".")[2], "", factories, "raw", source=class_name)


def parse_options(tokens: Sequence[str]) -> dict[str, Any]:
    """Return Weka's option `tokens` by flag. A flag without a value is True, and its second use is `FLAG#2`.

    Example: `-I 5 -W weka.classifiers.trees.J48 -- -U` has the flags `I`, `W` and `W.U`.
    """
    flags: dict[str, Any] = {}
    prefix, name = "", None
    for token in filter(None, tokens):
        if token == "--":
            prefix, name = prefix + _BASE_PREFIX, None
        elif match := _FLAG_PATTERN.fullmatch(token):
            names = (f"{prefix}{match[1]}#{number}".removesuffix("#1") for number in count(1))
            name = next(candidate for candidate in names if candidate not in flags)
            flags[name] = True
        elif name is None:
            raise DatagenError(f"the option '{truncate_text(token)}' follows no flag; write it as in -M 5")
        else:
            is_number = literals.NUMBER.fullmatch(token)
            flags[name] = (int if token.lstrip("+-").isdecimal() else float)(token) if is_number else token
            name = None
    return flags


def format_options(flags: Mapping[str, Any]) -> list[str]:
    """Return the option tokens of `flags`; the inverse of `parse_options`. False and None omit a flag."""
    tokens = []
    base_flags = {}
    for name, value in sorted(flags.items(), key=lambda item: (len(item[0]), item[0])):
        if name.startswith(_BASE_PREFIX):
            base_flags[name.removeprefix(_BASE_PREFIX)] = value
        elif value is not False and value is not None:
            tokens.append(f"-{name.partition('#')[0]}")
            if value is not True:
                tokens.append(",".join(map(str, value)) if isinstance(value, tuple) else str(value))
    return [*tokens, "--", *format_options(base_flags)] if base_flags else tokens


class WekaEstimator:
    """A Weka classifier with scikit-learn's prediction methods. It holds Java objects only once fitted."""

    def __init__(self, class_name: str, task: str) -> None:
        self.class_name, self.task = class_name, task
        self._flags: Mapping[str, Any] = {}
        self._seed = 0
        self._java_objects: dict[str, Any] = {}

    def configure(self, flags: Mapping[str, Any], seed: int) -> Self:
        """Set the flags, and the seed that applies unless they hold `S`."""
        self._flags, self._seed = dict(flags), seed
        return self

    def check_task(self) -> None:
        """Raise unless the class and its options are valid, and it supports the task."""
        capability = _load_java_class("weka.core.Capabilities$Capability")
        capabilities = self._create_classifier().getCapabilities()
        names = ("NOMINAL_CLASS", "BINARY_CLASS") if self.task == CLASSIFICATION else ("NUMERIC_CLASS",)
        if not any(capabilities.handles(getattr(capability, name)) for name in names):
            raise DatagenError(f"{self.class_name} does not support {self.task}")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the flags that Weka reports, defaults included."""
        return parse_options([str(token) for token in self._create_classifier().getOptions()])

    def fit(self, x: Array, train: DesignMatrix, is_raw: bool) -> Self:
        """Fit to the target of `train`. Unless `is_raw`, `x` is an encoding whose columns are all numeric."""
        assert train.target
        inputs = train.inputs if is_raw else tuple(Attribute(f"x{index}") for index in range(x.shape[1]))
        self._attributes = (*inputs, train.target)
        self.classes_ = np.arange(len(train.classes or ()))
        self._java_objects["header"] = _create_header(self._attributes)
        self._java_objects["classifier"] = classifier = self._create_classifier()
        classifier.buildClassifier(self._create_instances(x, train.y))
        return self

    def predict_proba(self, x: Array) -> Array:
        return self._predict_distributions(x)[:, _get_declared_indices(self._attributes[-1])]

    def predict(self, x: Array) -> Array:
        distributions = self._predict_distributions(x)
        if self.task == REGRESSION:
            return distributions[:, 0]
        # As in Weka's evaluation, a tie goes to the class that is declared first.
        sorted_indices = np.argsort(_get_declared_indices(self._attributes[-1]))
        return np.asarray(sorted_indices[distributions.argmax(axis=1)])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_java_objects": {k: _serialise(v) for k, v in self._java_objects.items()}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        java_objects = {name: _deserialise(content) for name, content in state["_java_objects"].items()}
        vars(self).update(state, _java_objects=java_objects)

    def _create_classifier(self) -> Any:
        factory = _load_java_class("weka.classifiers.AbstractClassifier")
        import jpype

        tokens = jpype.JArray(jpype.JString)(format_options(self._flags))
        try:
            # With a qualified name it loads only that class; it rejects the options that remain unread.
            classifier = factory.forName(self.class_name, tokens)
        except jpype.JException as error:
            message = truncate_text(" ".join(str(error.getMessage() or error).split()), 200)
            raise DatagenError(f"Weka cannot create {truncate_text(self.class_name)}: {message}") from None
        if "S" not in self._flags and isinstance(classifier, _load_java_class("weka.core.Randomizable")):
            classifier.setSeed(self._seed % 2**31)
        return classifier

    def _create_instances(self, x: Array, y: Array) -> Any:
        import jpype

        values = np.column_stack([x, y]).astype(float)
        for index, attribute in enumerate(self._attributes):
            if attribute.labels is not None:
                is_present = ~np.isnan(values[:, index])
                codes = values[is_present, index].astype(np.intp)
                values[is_present, index] = _get_declared_indices(attribute)[codes]
        instances = _load_java_class("weka.core.Instances")(self._java_objects["header"], len(values))
        create_instance = _load_java_class("weka.core.DenseInstance")
        for row in jpype.JArray.of(np.ascontiguousarray(values)):
            instances.add(create_instance(1.0, row))
        return instances

    def _predict_distributions(self, x: Array) -> Array:
        classifier, instances = (
            self._java_objects["classifier"],
            self._create_instances(x, np.full(len(x), np.nan)),
        )
        if hasattr(classifier, "distributionsForInstances"):
            return np.array(classifier.distributionsForInstances(instances))
        return np.array([classifier.distributionForInstance(instance) for instance in instances])


def _create_header(attributes: Sequence[Attribute]) -> Any:
    """Return an empty Weka dataset whose last attribute is the class."""
    create_list, create_attribute = map(_load_java_class, ("java.util.ArrayList", "weka.core.Attribute"))
    java_attributes = create_list()
    for attribute in attributes:
        labels = attribute.declared_labels or attribute.labels
        arguments = () if labels is None else (create_list(list(labels)),)
        # Weka requires distinct names, which an encoding's columns and the target need not have.
        java_attributes.add(create_attribute(f"{java_attributes.size()} {attribute.name}", *arguments))
    header = _load_java_class("weka.core.Instances")("train", java_attributes, 0)
    header.setClassIndex(len(attributes) - 1)
    return header


def _get_declared_indices(attribute: Attribute) -> Array:
    """Return the declared index of each sorted label. Weka breaks ties by the order of declaration."""
    labels = attribute.labels or ()
    index_by_label = {label: index for index, label in enumerate(attribute.declared_labels or labels)}
    return np.array([index_by_label[label] for label in labels], np.intp)


def _serialise(java_object: Any) -> bytes:
    stream = _load_java_class("java.io.ByteArrayOutputStream")()
    _load_java_class("weka.core.SerializationHelper").write(stream, java_object)
    return bytes(stream.toByteArray())


def _deserialise(content: bytes) -> Any:
    stream = _load_java_class("java.io.ByteArrayInputStream")(content)
    return _load_java_class("weka.core.SerializationHelper").read(stream)


@cache
def _load_java_class(name: str) -> Any:
    _start_jvm()
    import jpype

    return jpype.JClass(name)


@cache
def _start_jvm() -> None:
    """Start this process's only JVM, which ends with the process."""
    from weka.core import jvm

    try:
        with capture_output():  # Weka logs that optional native libraries are absent.
            jvm.start(logging_level=logging.ERROR)
    except Exception as error:
        raise DatagenError(
            f"cannot start the JVM that Weka needs ({' '.join(str(error).split())}); install a Java runtime, "
            "such as Debian's default-jre-headless, or set JAVA_HOME"
        ) from None
