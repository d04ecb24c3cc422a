import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest

from datagen.spec.expressions import evaluate, evaluate_guarded, resolve_function
from datagen.spec.operations import FUNCTIONS, OPERATORS
from datagen.spec.syntax import parse_expression
from datagen.spec.template_compiler import compile_expression
from datagen.streams import RandomStream, generate_uniforms

OPERANDS = [0.0, -0.0, 1.0, 2.0, -0.3, 2.5, -7.0, 0.1, 1e-320, 1e308, math.inf, -math.inf, math.nan]
EXPRESSIONS = [
    *(f"a {symbol} b" for symbol in OPERATORS),
    *(f"{name}(a, b)" for name in ("min", "max", "round")),
    *(
        "-a",
        "not a",
        "abs(a)",
        "round(a)",
        "where(a, b, 3)",
        "0 < a <= b",
        "a - b + (a < b)",
        "a and b and 2",
    ),
]


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_compiled_scalars_equal_numpy_to_the_last_bit(text):
    tree = parse_expression(text)
    compiled = compile_expression(tree)
    for a, b in itertools.product(OPERANDS, repeat=2):
        lookup = {"a": a, "b": b}.get
        environment = SimpleNamespace(
            get_value=lookup, resolve_function=lambda call: resolve_function(call, FUNCTIONS)
        )
        assert evaluate_guarded(compiled, environment).hex() == float(evaluate(tree, lookup)).hex(), (a, b)


def test_scalar_and_array_draws_share_one_stream():
    stream = RandomStream("key")
    draws = [stream.draw_uniform(), *stream.draw_uniforms(3), stream.draw_uniform()]
    np.testing.assert_array_equal(draws, generate_uniforms(("key",), 0, 5))
