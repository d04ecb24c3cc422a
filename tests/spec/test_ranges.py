import pytest

from datagen.errors import DatagenError
from datagen.spec.nodes import Node
from datagen.spec.ranges import Interval, read_interval


def test_fractional_integer_bounds_are_rounded_inward_on_request():
    node = Node("param", {"min": "1.5", "max": "7.5", "integer": "true"})
    assert read_interval(node, round_bounds=True) == Interval(2, 7, is_integer=True)


def test_an_interval_without_an_integer_is_rejected():
    with pytest.raises(DatagenError, match="no integer"):
        read_interval(Node("param", {"min": "1.2", "max": "1.8", "integer": "true"}), round_bounds=True)
