import pytest

from datagen.errors import DatagenError
from datagen.formats.reading.arff import read_roles
from datagen.formats.reading.source import DataFile


def write_keel(directory, roles):
    path = directory / "a.dat"
    path.write_text(
        f"@relation r\n@attribute y {{p, q}}\n@attribute a real [0, 1]\n@attribute 'b c' integer\n{roles}"
        "@data\np, 0.5, 1\n"
    )
    return DataFile(path)


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        ("", (None, ())),
        ("@inputs a, 'b c'\n@outputs y\n", (("a", "b c"), ("y",))),
        ("@INPUT a\n@output y\n", (("a",), ("y",))),
        ("@outputs y, a\n", (None, ("y", "a"))),
    ],
)
def test_roles_are_read_from_the_header(tmp_path, roles, expected):
    assert read_roles(write_keel(tmp_path, roles)) == expected


def test_an_undeclared_output_is_reported_with_its_line(tmp_path):
    with pytest.raises(DatagenError, match=r"a\.dat:6: @outputs names 'z'"):
        read_roles(write_keel(tmp_path, "@inputs a\n@outputs z\n"))
