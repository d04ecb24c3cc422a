"""Parsing of an experiment spec into an `Experiment`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from datagen.errors import DatagenError, Diagnostics, add_location, format_suggestion, truncate_text
from datagen.expdb.records import DatasetRecord, format_parameters
from datagen.experiments.evaluation import Evaluation, evaluation, read_evaluation
from datagen.experiments.learners import Learner, learner
from datagen.experiments.learners.weka import PACKAGE_PREFIX
from datagen.experiments.preprocessing import Chain, chain, step
from datagen.experiments.runner import elements
from datagen.experiments.runner.planning import Alternatives, Choice, Experiment
from datagen.experiments.runner.settings import expand_settings, read_tuning
from datagen.experiments.sources import DataSource, TableSource, create_file_sources, create_spec_sources
from datagen.experiments.user_code import is_reference, resolve_reference
from datagen.formats.reading import ReadOptions
from datagen.spec import literals
from datagen.spec.declarations import Element
from datagen.spec.nodes import Node
from datagen.spec.reader import Source, read_document
from datagen.spec.templating import parse_settings, unroll

_COMPONENT_TAGS = (elements.ALGORITHM.tag, elements.PREPROCESS.tag)
_DATA_NAME_PATTERN = re.compile(r"(?<![\w`.])data\.(\w+)")
_TEMPLATE_PATTERN = re.compile(r"\$\{[^}]*\}")
# Template expansion treats every <param> as a template parameter, so an estimator's are retagged.
_SETTING = replace(elements.SETTING, tag="setting")
_RETAGGED_ROOT = replace(
    elements.ROOT,
    children=lambda: (
        elements.DATA,
        elements.EVALUATION,
        replace(
            elements.ALGORITHM,
            children=lambda: (_SETTING, replace(elements.TUNE, children=lambda: (_SETTING,))),
        ),
        replace(elements.PREPROCESS, children=lambda: (_SETTING,)),
    ),
)


def read_experiment(source: Source, overrides: Mapping[str, str]) -> Experiment:
    diagnostics = Diagnostics()
    document = read_document(source, (elements.ROOT,), diagnostics)
    diagnostics.raise_if_any()
    root = _retag_settings(document.root)
    unrolled = unroll(_remove_components(root), _RETAGGED_ROOT, diagnostics, overrides)
    diagnostics.raise_if_any()
    expanded, seed = unrolled.root, unrolled.seed
    with diagnostics.collect():
        elements.SEED.read(expanded.with_attrs(seed=seed))
    groups_by_source: dict[DataSource, tuple[str, ...]] = dict(
        _read_elements(
            expanded,
            elements.DATA,
            lambda node: product(_read_data(node), [elements.METAFEATURES.read_optional(node) or ()]),
            diagnostics,
        )
    )
    evaluations = _read_elements(
        expanded, elements.EVALUATION, lambda node: [read_evaluation(node)], diagnostics
    )
    if not expanded.find_children(elements.DATA.tag):
        diagnostics.add('an experiment needs <data spec="..."/> or <data files="..."/>', root.location)
    alternatives = _read_alternatives(root, overrides, seed, diagnostics)
    diagnostics.raise_if_any()
    path = None if root.location.file == "<text>" else str(Path(root.location.file).resolve())
    return Experiment(
        elements.NAME.read_optional(expanded) or (document.stem if path else "experiment"),
        exclude_test_files(list(groups_by_source), evaluations),
        alternatives,
        evaluations or [evaluation()],
        seed,
        elements.PRIORITY.read(expanded),
        document.text,
        format_parameters(overrides),
        path,
        groups_by_source,
    )


def exclude_test_files(sources: Sequence[DataSource], evaluations: Iterable[Evaluation]) -> list[DataSource]:
    """Return `sources` without the files that `evaluations` test on.

    A single explicit path that is also the test file is kept, which measures the training error.
    """
    test_paths = [Path(path) for evaluation in evaluations if (path := evaluation.options.get("path"))]
    test_sources = [
        source
        for source in sources
        if isinstance(source, TableSource)
        and isinstance(source.data, Path)
        and any(map(source.data.samefile, test_paths))
    ]
    if not test_sources or (len(sources) == 1 and not test_sources[0].is_expanded):
        return list(sources)
    if len(test_sources) == len(sources):
        raise DatagenError(
            f"all data files are test files, such as {test_sources[0].data.name}; add a training file",
            test_sources[0].location,
        )
    return [source for source in sources if source not in test_sources]


def _read_data(node: Node) -> list[DataSource]:
    if (elements.SPEC.name in node.attrs) == (elements.FILES.name in node.attrs):
        raise node.create_error('<data> needs either spec="..." or files="..."')
    is_spec = elements.SPEC.name in node.attrs
    for field in elements.FILE_ONLY_FIELDS if is_spec else elements.SPEC_ONLY_FIELDS:
        if field.name in node.attrs:
            raise field.create_error(
                node, f"this does not apply to {'a spec' if is_spec else 'files'}; remove it"
            )
    if is_spec:
        overrides = parse_settings(elements.SET.read_optional(node) or ())
        path = node.resolve_path(elements.SPEC.read(node))
        return [
            *create_spec_sources(
                path, node.location, overrides, elements.ROWS.read_optional(node), elements.SAMPLE.read(node)
            )
        ]
    arguments: dict[str, Any] = {
        option.name: option.read_optional(node) for option in elements.FILE_ONLY_FIELDS
    }
    with add_location(node.location):
        options = ReadOptions(**arguments)
    with elements.FILES.locate_errors(node):
        return [
            source
            for pattern in elements.FILES.read(node)
            for source in create_file_sources(node.resolve_path(""), pattern, options, node.location)
        ]


def _read_alternatives(
    root: Node, overrides: Mapping[str, str], seed: int, spec_diagnostics: Diagnostics
) -> Callable[[DatasetRecord], Alternatives]:
    names = _find_data_names(root)

    @cache
    def expand(*data_values: tuple[str, str]) -> Alternatives:
        diagnostics = Diagnostics()
        expanded = unroll(root, _RETAGGED_ROOT, diagnostics, overrides, seed, dict(data_values)).root
        diagnostics.raise_if_any()
        if not expanded.find_children(elements.ALGORITHM.tag):
            diagnostics.add('an experiment needs an <algorithm name="..."/>', root.location)
        learners = _read_elements(
            expanded, elements.ALGORITHM, lambda node: _read_learners(node, seed, root), diagnostics
        )
        chains = _read_elements(
            expanded, elements.PREPROCESS, lambda node: _read_chains(node, seed), diagnostics
        )
        diagnostics.raise_if_any()
        return Alternatives(learners, chains or [Choice(Chain())])

    def get_alternatives(dataset: DatasetRecord) -> Alternatives:
        shape = {"classes": dataset.classes, "rows": dataset.rows, "attributes": dataset.attributes}
        values = {name: value for name, value in {**shape, **dataset.params}.items() if value is not None}
        for name, node in names.items():
            if name not in values:
                raise node.create_error(
                    f"the dataset {dataset.name} has no data.{name}; {format_suggestion(name, values)}"
                )
        return expand(*((f"data.{name}", literals.format_value(values[name])) for name in names))

    if not names:
        with spec_diagnostics.collect():
            expand()
    return get_alternatives


def _read_learners(node: Node, seed: int, template_root: Node) -> Iterator[Choice[Learner]]:
    source, label = _read_source_and_label(node)
    base = learner(
        source, label=label, encoding=elements.ENCODING.read_optional(node), tuning=read_tuning(node)
    )
    if (options := elements.OPTIONS.read_optional(node)) is not None:
        if elements.WEKA.name not in node.attrs:
            raise elements.OPTIONS.create_error(node, 'this needs weka="..."; other learners take <param>s')
        base = base.with_params(options=options)
    setting_nodes = node.find_children(_SETTING.tag)
    tuning_parameters = base.tuning.to_parameters() if base.tuning else {}
    properties = {
        field.name: field.read(node) for field in elements.PROPERTY_FIELDS if field.name in node.attrs
    }
    base = replace(base, properties=replace(base.properties, **properties))
    # A value that depends on the dataset is labelled with its expression, which is the same for all datasets.
    parameter_keys = {(child.location, child.attrs["name"]) for child in setting_nodes}
    data_expressions = {
        parameter.attrs["name"]: parameter.attrs["value"].replace("`", "")
        for parameter in template_root.walk()
        if "`data." in parameter.attrs.get("value", "")
        and (parameter.location, parameter.attrs.get("name")) in parameter_keys
    }
    for params in expand_settings(node, setting_nodes, seed):
        configured = base.with_params(**params)
        label = format_parameters({**configured.params, **data_expressions, **tuning_parameters})
        yield Choice(configured, node.location, label)


def _read_chains(node: Node, seed: int) -> Iterator[Choice[Chain]]:
    source, label = _read_source_and_label(node)
    items = [source] if elements.CLASS.name in node.attrs else literals.split_list(source)
    steps = chain(
        [resolve_reference(item, node.resolve_path("")) if is_reference(item) else item for item in items]
    ).steps
    if label or elements.ENCODING.name in node.attrs:
        if len(steps) != 1:
            raise node.create_error("label and encoding are for a single step; remove them from a chain")
        steps = (step(steps[0], label=label, encoding=elements.ENCODING.read_optional(node)),)
    names = [chain_step.name for chain_step in steps]
    for params in expand_settings(node, node.children, seed):
        configured_steps = list(steps)
        for qualified_name, value in params.items():
            step_name, _, name = qualified_name.rpartition(".")
            if (names.count(step_name) if step_name else len(names)) != 1:
                raise node.create_error(
                    f"'{truncate_text(qualified_name)}' must name one step of the chain, "
                    "as in pca.n_components"
                )
            index = names.index(step_name) if step_name else 0
            configured_steps[index] = configured_steps[index].with_params(**{name: value})
        yield Choice(Chain(tuple(configured_steps)), node.location)


def _read_source_and_label(node: Node) -> tuple[str, str | None]:
    """Return the built-in name or class reference of `node`, and its label."""
    name, reference, label = (
        node.attrs.get("name"),
        elements.CLASS.read_optional(node),
        elements.LABEL.read_optional(node),
    )
    if (weka_class := elements.WEKA.read_optional(node)) is not None:
        if reference is not None or not weka_class.startswith(PACKAGE_PREFIX):
            raise elements.WEKA.create_error(
                node, 'write a full name such as weka.classifiers.trees.J48, and no class="..."'
            )
        reference = weka_class
    if reference is None:
        if name is None:
            raise node.create_error(f'<{node.tag}> needs name="..." or class="..."')
        if node.tag == elements.ALGORITHM.tag and is_reference(name):
            raise elements.LEARNER.create_error(node, 'for your own learner, write class="..."')
        return name, label
    if not is_reference(reference):
        raise elements.CLASS.create_error(node, "write package.Name or file.py:Name")
    if name and label:
        raise node.create_error("beside class or weka, name is the label; give name or label, not both")
    return resolve_reference(reference, node.resolve_path("")), label or name


def _read_elements(
    root: Node, element: Element, read: Callable[[Node], Any], diagnostics: Diagnostics
) -> list[Any]:
    items: list[Any] = []
    for node in root.find_children(element.tag):
        with diagnostics.collect(), add_location(node.location):
            items += read(node)
    return items


def _retag_settings(node: Node, is_in_component: bool = False) -> Node:
    """Retag the estimators' parameters, and quote `data.NAME` so that it parses as one identifier."""
    is_in_component = is_in_component or node.tag in _COMPONENT_TAGS
    attrs = {
        name: _TEMPLATE_PATTERN.sub(lambda match: _DATA_NAME_PATTERN.sub(r"`\g<0>`", match[0]), text)
        if is_in_component
        else text
        for name, text in node.attrs.items()
    }
    tag = _SETTING.tag if is_in_component and node.tag == "param" else node.tag
    return Node(
        tag, attrs, tuple(_retag_settings(child, is_in_component) for child in node.children), node.location
    )


def _remove_components(node: Node) -> Node:
    return node.with_children(
        _remove_components(child) for child in node.children if child.tag not in _COMPONENT_TAGS
    )


def _find_data_names(root: Node) -> dict[str, Node]:
    return {
        name: node
        for node in root.walk()
        for text in node.attrs.values()
        for name in re.findall(r"`data\.(\w+)`", text)
    }
