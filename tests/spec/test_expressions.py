import contextlib
import math
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datagen.errors import DatagenError
from datagen.spec import literals, values
from datagen.spec.expressions import evaluate
from datagen.spec.operations import FUNCTIONS
from datagen.spec.parameters import RANDOM_FUNCTIONS, Scope, substitute_templates
from datagen.spec.syntax import Name, parse_expression, quote_name, quote_text
from datagen.streams import RandomStream
from tests.specs import get_error_message, sample_dataset

X = '<attgen attname="x" type="normal"/>'
CLASS = '<attgen attname="class" type="fixedprob" values="a;b;1"/>'


def create_formula(expr):
    return f'<attgen attname="f" type="formula" expr="{expr}"/>'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2 ** 2", -(2**2)),
        ("2 ** -1", 2**-1),
        ("2 ** 3 ** 2", 2**3**2),
        ("2 ** -1 * 4", 2**-1 * 4),
        ("7 - 2 - 1 + 8 / 4 / 2", 7 - 2 - 1 + 8 / 4 / 2),
        ("-7 // 2 + -7 % 3", -7 // 2 + -7 % 3),
        ("1 < 2 < 2", 0),
        ("not 1 == 2 and 0 or 1", 1),
        ("(1 > 0) + (2 > 0) - (3 > 0)", 1),
        ("3 if 0 else 4 if 1 else 5", 4),
        ("2 in (1, 2) and 3 not in (1, 2)", 1),
        ("round(2.5) + round(1.26, 1) + floor(-.5) + ceil(.2)", 2 + 1.3),
        ("sigmoid(1) + sin(pi / 2) + log(exp(2))", 1 / (1 + math.exp(-1)) + 3),
        ("max(1, 5, 2) - min(3, -1) + sum(1, 2) + abs(-1) + sqrt(4)", 12),
        (" + ".join(["1"] * 5000), 5000),
    ],
)
def test_arithmetic_matches_python(text, expected):
    assert values.parse_number(text) == pytest.approx(expected)


def test_names_labels_and_patterns():
    frame = sample_dataset(
        '<attgen attname="x" count="3" type="normal"/>',
        '<attgen attname="my name" type="uniform"/>',
        CLASS,
        create_formula("sum('x*') + `my name` * (class == 'b') + row + position(class)"),
    )
    expected = frame.x1 + frame.x2 + frame.x3 + frame["my name"] * (frame["class"] == "b") + frame.index
    assert frame.f.tolist() == pytest.approx((expected + frame["class"].cat.codes).tolist())


@pytest.mark.parametrize(
    ("expr", "expected_message"),
    [
        ("class == 1", "label in quotes"),
        ("class == 'c'", "no label 'c'"),
        ("class + 1", "nominal"),
        ("class > 'a'", "nominal"),
        ("x == 'a'", "is text"),
        ("x ^ 2", "**"),
        ("x = 1", "=="),
        ("(x + 1", "close its brackets"),
        ("sqr(x)", "did you mean 'sqrt'"),
        ("uniform(0, 1)", "${uniform"),
        ("xx", "did you mean 'x'"),
        ("__import__('os')", "no function"),
        ("x.real", "unexpected"),
        ("9**9**9", "finite"),
        ("(" * 200 + "x" + ")" * 200, "limit is 50"),
        ("x" + " + x" * 60_000, "limit is 200,000"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_expression_names_its_line_and_fix(expr, expected_message):
    message = get_error_message(X, CLASS, create_formula(expr))
    assert message.startswith("<text>:4: expr=")
    assert expected_message in message


@pytest.mark.parametrize("expr", ["log(x)", "log(x) > 0", "where(sqrt(x) > 1, 1, 2)", "1 / floor(abs(x))"])
def test_undefined_value_is_an_error_with_its_row(expr):
    x = sample_dataset(X).x
    row = (x.abs() < 1 if "floor" in expr else x < 0).idxmax()
    assert f"<text>:3: attribute 'f': in row {row}," in get_error_message(X, create_formula(expr))


@pytest.mark.parametrize("expr", ["where(x > 0, log(x), -1) > 0", "x > 0 and log(x) > 0"])
def test_a_guard_masks_undefined_values(expr):
    frame = sample_dataset(X, create_formula(expr))
    assert (frame.f == (frame.x > 1)).all()


@pytest.mark.slow
@given(st.lists(st.text(), min_size=1))
def test_any_list_round_trips(items):
    assert literals.split_list(literals.join_list(items)) == tuple(items)


@given(st.text())
def test_any_name_or_label_can_be_quoted(text):
    assert parse_expression(quote_name(text)) == Name(text)
    assert parse_expression(quote_text(text)) == text


TOKENS = (
    "1 0 .5 1e308 - + * / // ** % ( ) [ ] , < == in not and if else 'a' ` ' k l t pi "
    "where( sum( round( item( "
    "len( choice( uniform( randint( dirichlet( loguniform( position( min( sqrt( ; \\ } ${"
)


@pytest.mark.slow
@settings(max_examples=1500)
@given(st.lists(st.sampled_from(TOKENS.split()), max_size=9))
def test_parsers_raise_only_datagen_errors(tokens):
    text = " ".join(tokens)
    scope = Scope({"k": "3", "l": "1;2", "t": "a;b"})
    for parse_text in (
        values.parse_number,
        values.parse_matrix,
        lambda text: substitute_templates("${" + text + "}", scope, RandomStream("fuzz")),
    ):
        with contextlib.suppress(DatagenError):
            assert parse_text(text) is not None


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("'" + "\\'" * 90_000, "close the quote"), ("dirichlet(choices([1, 2], 3))", "no function 'choices'")],
    ids=["unclosed quotes", "nested choices"],
)
def test_malformed_expressions_are_rejected_quickly(text, expected_message):
    start_time = time.process_time()
    with pytest.raises(DatagenError, match=expected_message):
        evaluate(parse_expression(text), float, FUNCTIONS | RANDOM_FUNCTIONS)
    assert time.process_time() - start_time < 2
