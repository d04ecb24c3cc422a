import numpy as np
import pytest

from tests.specs import get_error_message, sample_dataset

INPUTS = (
    '<attgen attname="a" type="fixedprob" cardinality="2"/>'
    '<attgen attname="b" type="fixedprob" cardinality="3"/><attgen attname="x" type="normal"/>'
)


def test_the_parents_select_the_coefficients_with_the_last_varying_fastest():
    frame = sample_dataset(
        INPUTS,
        '<attgen attname="y" type="linear" parent="a;b" inputs="x" '
        'coefficients="0 1;1 1;2 1;3 -2;4 -2;5 -4/2"/>',
    )
    a, b = frame.a.cat.codes, frame.b.cat.codes
    assert np.allclose(frame.y, 3 * a + b + (1 - 3 * a) * frame.x)


@pytest.mark.parametrize(
    ("attrs", "expected"),
    [
        ('parent="b" coefficients="1;2"', "give 3 rows of 1 numbers"),
        ('parent="x" coefficients="1"', "must be nominal"),
        ('inputs="a" coefficients="1 2"', "must be numeric"),
        ('coefficients="nan"', "finite"),
    ],
)
def test_invalid_coefficients_and_parents_are_refused(attrs, expected):
    assert expected in get_error_message(INPUTS, f'<attgen type="linear" {attrs}/>')
