import pytest
from scipy import stats

import datagen
from tests.specs import format_dataset, get_error_message, load_dataset, sample_dataset


def sample_first_row(*elements, **attrs):
    return sample_dataset(*elements, rows=1, **attrs).iloc[0].to_dict()


def test_count_index_and_default_names():
    assert sample_first_row(
        '<attgen attname="x" count="2" type="constant" value="${10 * index}"/>',
        '<attgen attname="none" count="0" type="normal"/>',
        '<attgen count="2" type="formula" expr="x${index} + 1"/>',
        '<attgen attname="a${index}b" count="1" type="constant" value="0"/>',
    ) == {"x1": 10, "x2": 20, "att3": 11, "att4": 21, "a1b": 0}


def test_parameters_refer_forward_and_can_be_set():
    text = format_dataset(
        '<attgen attname="x" type="formula" expr="${b} ** 2"/>',
        '<param name="b" value="${-a}"/>',
        '<param name="a" value="2"/>',
        rows="${a}",
    )
    assert datagen.load(text).sample().x.tolist() == [4, 4]
    assert datagen.load(text, params={"a": 3}).sample().x.tolist() == [9, 9, 9]
    with pytest.raises(datagen.DatagenError, match=r"cannot set 'A'.*did you mean 'a'"):
        datagen.load(text, params={"A": 3})


def test_a_parameter_in_a_repeat_is_drawn_once_per_copy():
    attgen_template = '<attgen attname="{0}${{j}}" type="constant" value="${{m}}"/>'
    repeat_start = '<repeat count="2" as="j"><param name="m" value="${uniform(0, 1)}"/>'
    row = sample_first_row(
        repeat_start + attgen_template.format("a") + attgen_template.format("b") + "</repeat>",
        repeat_start + attgen_template.format("c") + "</repeat>",
    )
    assert row["a1"] == row["b1"]
    assert row["a2"] == row["b2"]
    assert len({row["a1"], row["a2"], row["c1"], row["c2"]}) == 4


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        ("uniform(2, 5)", stats.uniform(2, 3)),
        ("loguniform(1, 100)", stats.loguniform(1, 100)),
        ("item(dirichlet(3, 2), 1)", stats.beta(2, 4)),
        ("randint(1, 3) - uniform(0, 1)", stats.uniform(0, 3)),
        ("choice(0, 1) + uniform(0, 1)", stats.uniform(0, 2)),
    ],
)
def test_draws_follow_their_distributions(draw, distribution):
    row = sample_first_row(f'<attgen attname="x" count="400" type="constant" value="${{{draw}}}"/>')
    assert stats.kstest(list(row.values()), distribution.cdf).pvalue > 0.001


def test_text_survives_templates_and_expansion():
    spec = load_dataset(
        '<param name="v" value="01"/>', r'<attgen type="fixedprob" values="${v};$${v};a\;b;\ c&#10;\ "/>'
    )
    for loaded in (spec, datagen.load(spec.expanded)):
        assert list(loaded.sample().att1.cat.categories) == ["01", "${v}", "a;b", " c\n "]


@pytest.mark.parametrize(
    ("elements", "expected_message"),
    [
        (
            ['<param name="a" value="${b}"/><param name="b" value="${a}"/><attgen type="normal"/>'],
            "a -> b -> a",
        ),
        (['<param name="a" value="1"/><attgen type="normal" mean="a"/>'], "write ${a}"),
        (['<param name="a" value="1"/><param name="a" value="2"/><attgen type="normal"/>'], "declared twice"),
        (['<attgen type="normal" mean="${1"/>'], "not closed"),
        (['<attgen type="normal" mean="${9**9**9}"/>'], "not a finite number"),
        (['<attgen type="normal" stddev="${-1}"/>'], "above 0"),
        (["<attgen type=\"${'norml'}\"/>"], "did you mean 'normal'"),
        (['<attgen type="normal" count="1000000000"/>'], "limit is 50,000"),
        (['<repeat count="9000">' * 4 + "</repeat>" * 4], "limit is 500,000"),
        (['<attgen type="combi">' * 70 + "</attgen>" * 70], "limit is 64"),
        (['<attgen type="combi">' * 900 + "</attgen>" * 900], "limit is 64"),
        (['<attgen count="5000" type="fixedprob" cardinality="1e5"/>'], "limit is 10,000,000"),
        (['<attgen count="5000" type="normal" mean="y${index}"/>'], "and 4,980 more here"),
        (
            [f'<param name="p{n}" value="${{{"abs(" * 20}p{n + 1}{")" * 20}}}"/>' for n in range(48)],
            "too deeply",
        ),
        (['<attgen type="fixedprob" cardinality="1e9"/>'], "limit is 100,000"),
        (
            [f'<param name="p{n + 1}" value="{f"${{p{n}}}" * 10}"/>' for n in range(12)]
            + ['<param name="p0" value="x"/>'],
            "limit is",
        ),
    ],
)
def test_invalid_template_is_rejected(elements, expected_message):
    message = get_error_message("".join(elements))
    assert "<text>:2: " in message
    assert expected_message in message
