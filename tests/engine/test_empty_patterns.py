import pytest

import datagen
from tests.specs import get_error_message, load_dataset, sample_dataset

INPUTS = '<attgen attname="x" count="2" type="normal"/>'
NO_COPIES = '<param name="k" value="0"/><attgen attname="junk" count="${k}" type="normal"/>'


@pytest.mark.parametrize(
    ("element", "equivalent"),
    [
        ('<noise attributes="x*;junk*" stddev=".1"/>', '<noise attributes="x*" stddev=".1"/>'),
        ('<missing attributes="junk?" rate=".1"/>', ""),
        ('<concept type="tree" inputs="junk*;x*"/>', '<concept type="tree" inputs="x*"/>'),
        (
            """<attgen attname="s" type="formula" expr="sum('x*') + sum('junk*')"/>""",
            """<attgen attname="s" type="formula" expr="sum('x*')"/>""",
        ),
        (
            """<attgen attname="s" type="formula" expr="max('x*', 'junk*')"/>""",
            """<attgen attname="s" type="formula" expr="max('x*')"/>""",
        ),
    ],
)
def test_a_pattern_is_skipped_where_its_count_is_zero(element, equivalent):
    spec, expected = (
        load_dataset(INPUTS, NO_COPIES, element, rows=50),
        sample_dataset(INPUTS, equivalent, rows=50),
    )
    assert spec.sample().equals(expected)
    assert datagen.load(spec.expanded).sample().equals(expected)


def test_a_misspelled_pattern_is_still_refused():
    assert "no attribute matches" in get_error_message(
        INPUTS, NO_COPIES, '<noise attributes="x*;jnuk*" stddev="1"/>'
    )


def test_a_control_cell_builds_and_verifies(tmp_path):
    suite = f"""<suite><param name="k" values="0;2"/><dataset rows="50">{INPUTS}
        <repeat count="${{k}}" as="i"><attgen attname="junk${{i}}" type="normal"/></repeat>
        <missing attributes="x*;junk*" rate=".1"/><variant name="test"/></dataset></suite>"""
    assert datagen.verify(datagen.build(suite, tmp_path, jobs=1), jobs=1).faults == ()
