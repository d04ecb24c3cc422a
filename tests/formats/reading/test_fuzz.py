"""A corrupted file is read or rejected without a crash, and the fast and slow parsers agree on it."""

from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import datagen
from datagen.formats.reading import arff, delimited

ARFF = """@relation r
@attribute a real
@attribute s string
@attribute d date yyyy-MM
@attribute c {a,'b,c'}
@data
1,x,2024-01,a
2.5,'y z',2024-02,'b,c'
?,?,?,?
"""
CSV = 'a,b,d\n1.5,"x",2024-01-02\n2,"y,z",2024-01-03\n,"x",\n3,"y",2024-02-01\n'
FRAGMENTS = [*",;\t \n\r\"'\\?%{}-.0é\0", "", "\r\n", '""', "NA", "1e999", "@data", "sep="]


@st.composite
def corrupt_text(draw, text):
    for _ in range(draw(st.integers(1, 3))):
        index = draw(st.sampled_from(range(len(text), -1, -1)))
        text = text[:index] + draw(st.sampled_from(FRAGMENTS)) + text[index + draw(st.integers(0, 2)) :]
    return text


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


def read_or_get_error(path, text):
    path.write_bytes(text.encode())
    try:
        return datagen.read(path).to_csv()
    except datagen.DatagenError as error:
        return str(error)


@settings(max_examples=100)
@given(text=corrupt_text(ARFF))
def test_dense_arff(directory, text):
    fast_result = read_or_get_error(directory / "d.arff", text)
    with patch.object(arff, "_parse_as_csv", return_value=None):
        assert fast_result == read_or_get_error(directory / "d.arff", text)


@pytest.mark.slow
@settings(max_examples=60)
@given(text=corrupt_text(CSV))
@example(text='a,b\n1,"x\n2,"y"\n3,y"\n')
def test_csv(directory, text):
    fast_result = read_or_get_error(directory / "d.csv", text)
    with patch.object(delimited, "_parse_with_polars", return_value=None):
        assert fast_result == read_or_get_error(directory / "d.csv", text)
