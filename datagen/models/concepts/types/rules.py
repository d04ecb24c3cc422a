"""Decision lists."""

import numpy as np

from datagen.attgens.context import CompileContext, Labels
from datagen.attgens.rows import RowBatch
from datagen.models.concepts.protocol import (
    COMPLEXITY,
    IF,
    VALUE,
    ConceptFunction,
    ConceptType,
    Design,
    create_piecewise_function,
    read_complexity,
    read_outcomes,
)
from datagen.models.concepts.splits import find_split
from datagen.spec import values
from datagen.spec.declarations import Element, Field
from datagen.spec.nodes import Node
from datagen.spec.syntax import Chain
from datagen.streams import RandomStream
from datagen.table import Array

RULES = Field(
    "rules",
    values.create_integer_parser(1, 1000),
    "The number of rules, besides the default. Default: 5, or what is needed.",
)
CONDITIONS = Field(
    "conditions", values.create_integer_parser(1, 100), "The maximum number of conditions in a rule.", "3"
)
RULE = Element(
    "rule", "The first matching rule gives the value. The last is the default, and has no `if`.", (IF, VALUE)
)


def _compile_rules(node: Node, labels: Labels | None, context: CompileContext) -> ConceptFunction:
    *rules, default = node.children
    if IF.name in default.attrs:
        raise default.create_error('there is no default rule; end with <rule value="..."/>')
    conditions = [context.compile_condition(rule, IF) for rule in rules]

    def find_rule(rows: RowBatch) -> Array:
        rule_indices = np.full(rows.size, len(conditions))
        indices = np.arange(rows.size)
        for rule_index, condition in enumerate(conditions):
            mask = condition(rows.select(indices))
            rule_indices[indices.take(np.flatnonzero(mask))] = rule_index
            indices = indices.take(np.flatnonzero(~mask))
        return rule_indices

    trees = [IF.read(rule) for rule in rules]
    lengths = [
        len(tree.operands) if isinstance(tree, Chain) and tree.operators[0] == "and" else 1 for tree in trees
    ]
    description = {"rules": len(rules), "conditions": max(lengths, default=0)}
    return create_piecewise_function(find_rule, read_outcomes(node.children, labels), labels, description)


def _generate_rules(node: Node, design: Design) -> Node:
    max_conditions = min(CONDITIONS.read(node), len(design.inputs))
    min_rules = max(
        len(design.proportions) - 1, -(-len(design.inputs) // max_conditions) if design.must_use_all else 1
    )
    rule_count = RULES.read_optional(node) or max(5, min_rules)
    if (complexity := read_complexity(node, RULES)) is not None:
        rule_count = max(round(32**complexity), min_rules)
    if rule_count < min_rules:
        raise RULES.create_error(
            node, f"that is too few for the classes or the relevant inputs; use {min_rules} or more"
        )
    # The largest class is the default. In regression, each rule is a class of its own.
    proportions = design.proportions if design.labels else np.full(rule_count + 1, 1 / (rule_count + 1))
    outcomes = (
        design.labels or np.round(design.create_stream("values").draw_normals(rule_count + 1), 3).tolist()
    )
    default_code = int(proportions.argmax())
    other_codes = [
        code
        for code in design.create_stream("order").draw_permutation(len(proportions)).tolist()
        if code != default_code
    ]
    heads = [other_codes[rule_index % len(other_codes)] for rule_index in range(rule_count)]
    remaining = np.arange(design.pilot.count_rows())
    quotas = proportions * len(remaining)
    rules = []
    for rule_index, head in enumerate(heads):
        target_count = max(quotas[head] / heads[rule_index:].count(head), 1)
        expressions, covered = _generate_conjunction(
            design, remaining, target_count, max_conditions, design.create_stream("rule", rule_index)
        )
        if expressions and (
            abs(quotas[head] - len(covered)) < quotas[head]
            or head not in heads[:rule_index]
            or design.must_use_all
        ):
            rules.append(
                node.derive_node("rule", **{IF.name: " and ".join(expressions)}, value=outcomes[head])
            )
            quotas[head] -= len(covered)
            remaining = np.setdiff1d(remaining, covered, assume_unique=True)
    return node.with_children([*rules, node.derive_node("rule", value=outcomes[default_code])])


def _generate_conjunction(
    design: Design, indices: Array, target_count: float, max_conditions: int, stream: RandomStream
) -> tuple[list[str], Array]:
    """Return conditions that select about `target_count` of the rows in `indices`, and those rows."""
    # Numeric inputs go last, since only their thresholds can match a count exactly.
    names = sorted(design.order_inputs(stream)[:max_conditions], key=lambda name: design.inputs[name] is None)
    expressions: list[str] = []
    for position, name in enumerate(names):
        fraction = min(target_count / max(len(indices), 1), 0.98) ** (1 / (len(names) - position))
        split = find_split(
            name,
            design.inputs[name],
            design.get_column(name).take(indices),
            fraction,
            stream,
            stream.draw_uniform() < 0.5,
        )
        if split is None:
            continue
        overshoots = len(indices) * (1 + split.fraction) / 2 < target_count
        if not (expressions and overshoots) or (design.must_use_all and name not in design.use_counts):
            design.use_counts[name] += 1
            expressions.append(split.expression)
            indices = indices[split.mask]
    return expressions, indices


TYPE = ConceptType(
    "rules",
    "An ordered list of rules: random, or explicit with `<rule>`.",
    (RULES, CONDITIONS, COMPLEXITY),
    '<concept type="rules" rules="4" conditions="2"/>',
    child_elements=(RULE,),
    compile=_compile_rules,
    generate=_generate_rules,
    generation_fields=(RULES, CONDITIONS, COMPLEXITY),
)
