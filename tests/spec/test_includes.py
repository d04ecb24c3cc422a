import json

import pytest

import datagen
from tests.specs import format_dataset, sample_dataset

BASE_ELEMENTS = (
    '<param name="gap" value="2"/>',
    '<attgen attname="y" type="fixedprob" values="a;b"/>',
    '<attgen attname="x" type="normal" mean="${gap} * position(y) + ${uniform(0, 1)}"/>',
)


@pytest.fixture
def write_spec(tmp_path):
    def write(name, *elements, **attrs):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(format_dataset(*elements, **attrs))
        return path

    write("parts/base.xml", *BASE_ELEMENTS, target="y")
    return write


def get_load_error(path):
    with pytest.raises(datagen.DatagenError) as error_info:
        datagen.load(path)
    return str(error_info.value)


def test_nested_includes_equal_their_elements_written_out(write_spec):
    write_spec("parts/middle.xml", '<include file="base.xml"/>')
    path = write_spec("main.xml", '<include file="parts/middle.xml"/>')
    assert datagen.load(path).sample().equals(sample_dataset(*BASE_ELEMENTS, target="y"))


def test_an_included_parameter_is_overridden_by_set_or_by_the_including_spec(write_spec):
    include = '<include file="parts/base.xml"/>'
    by_setting = datagen.load(write_spec("a.xml", include), {"gap": 9})
    by_param = datagen.load(write_spec("b.xml", include, '<param name="gap" value="9"/>'))
    assert by_setting.sample().equals(by_param.sample())
    assert by_param.sample().x.max() > 9


@pytest.mark.parametrize(("condition", "expected"), [("true", "zyx"), ("false", "z")])
def test_an_include_takes_a_condition(write_spec, condition, expected):
    elements = '<attgen attname="z" type="normal"/>', f'<include file="parts/base.xml" if="{condition}"/>'
    assert list(datagen.load(write_spec("main.xml", *elements)).sample()) == list(expected)


def test_the_manifest_holds_the_result(write_spec, tmp_path):
    spec = datagen.load(write_spec("main.xml", '<include file="parts/base.xml"/>'))
    spec.build(tmp_path / "out.csv")
    (tmp_path / "parts/base.xml").unlink()
    manifest = json.loads((tmp_path / "out.csv.json").read_text())
    assert datagen.load(manifest["spec"]).sample().equals(spec.sample())


def test_an_included_file_is_not_overwritten(write_spec, tmp_path):
    with pytest.raises(datagen.DatagenError, match="a spec that it includes"):
        datagen.expand(
            write_spec("main.xml", '<include file="parts/base.xml"/>'), tmp_path / "parts/base.xml"
        )


def test_a_cycle_is_refused_at_the_include_that_closes_it(write_spec):
    second = write_spec("b.xml", '<include file="parts/../a.xml"/>')
    message = get_load_error(write_spec("a.xml", '<include file="b.xml"/>'))
    assert message.startswith(f"{second}:2:")
    assert "a.xml -> b.xml -> a.xml" in message


@pytest.mark.parametrize(
    ("file", "expected"), [("none.xml", "there is no file"), ("${a}", "before parameters")]
)
def test_an_unusable_file_is_a_located_error(write_spec, file, expected):
    path = write_spec("main.xml", f'<include file="{file}"/>')
    assert get_load_error(path).startswith(f"{path}:2:")
    assert expected in get_load_error(path)


def test_an_error_in_an_included_file_has_its_location(write_spec):
    invalid = write_spec("invalid.xml", '<attgen type="normal" stddev="-1"/>')
    assert get_load_error(write_spec("main.xml", '<include file="invalid.xml"/>')).startswith(f"{invalid}:2:")


def test_exponentially_many_includes_are_refused(write_spec):
    write_spec("0.xml")
    for level in range(1, 30):
        path = write_spec(f"{level}.xml", f'<include file="{level - 1}.xml"/>' * 2)
    assert "1,000 included files" in get_load_error(path)
