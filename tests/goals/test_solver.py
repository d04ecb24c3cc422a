import json
import math
import re

import numpy as np
import pytest
from scipy import stats

import datagen
from datagen.errors import DatagenError
from datagen.goals.optimizer import TrustRegionOptimizer
from datagen.streams import RandomStream

GAMMA = '<attgen attname="x" count="4" type="gamma" shape="${shape}"/>'
SHAPE = '<param name="shape" min=".5" max="50" scale="log"/>'
SCALE = '<param name="scale" min="1" max="9"/>'
SKEW = '<goal feature="mean_skewness" value="1" tolerance=".08"/>'


def format_dataset(*elements, row_count=4000):
    return f'<dataset rows="{row_count}">\n' + "\n".join(elements) + "\n</dataset>"


def test_the_solution_is_the_closed_form():
    spec = datagen.load(format_dataset(SHAPE, GAMMA, SKEW))
    assert 2 / math.sqrt(float(spec.params["shape"])) == pytest.approx(1, abs=0.05)


def test_several_goals_hold_on_independent_samples(shared):
    spec = datagen.load(shared / "specs" / "aimed.xml")
    frames = [spec.sample(sample=sample_index) for sample_index in range(10, 16)]
    pairs = np.triu_indices(8, 1)
    measurements = [
        (
            np.corrcoef(frame.iloc[:, :8].T)[pairs].mean(),
            stats.skew(frame.iloc[:, :8]).mean(),
            stats.entropy(frame["class"].value_counts(), base=2),
        )
        for frame in frames
    ]
    assert (abs(np.array(measurements) - [0.45, 1.2, 0.7]) <= [0.02, 0.1, 0.03]).mean() >= 0.85


def test_goal_on_a_truth_statistic():
    spec = datagen.load(
        """<dataset target="y"><param name="gap" min="0" max="6"/>
        <attgen attname="y" type="fixedprob" values="a;b"/>
        <attgen attname="x" type="normal" mean="${gap} * (y == 'a')"/>
        <goal feature="truth.bayes_error" value=".1" tolerance=".005"/></dataset>"""
    )
    assert stats.norm.cdf(-float(spec.params["gap"]) / 2) == pytest.approx(0.1, abs=0.005)


def test_integer_and_categorical_parameters():
    spec = datagen.load(
        format_dataset(
            '<param name="width" min="1" max="40" integer="true"/>',
            '<param name="kind" values="exponential;normal;lognormal;uniform"/>',
            '<attgen attname="x" count="${width}" type="${kind}"/>',
            '<goal feature="attributes" value="7"/><goal feature="mean_skewness" value="2" tolerance=".2"/>',
        )
    )
    assert spec.params == {"width": "7", "kind": "exponential"}


def test_invalid_parts_of_a_range_are_avoided():
    spec = datagen.load(
        format_dataset(
            '<param name="s" min="-9" max="3"/><attgen type="normal" stddev="${s}"/>',
            '<goal feature="mean_stddev" value="2" tolerance=".1"/>',
        )
    )
    assert float(spec.params["s"]) == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize(
    ("attgen", "goal", "expected"),
    [
        ('type="normal" stddev="${p}"', 'feature="mean_stddev" value="2.5" tolerance=".1"', 2.5),
        ('type="normal" mean="${p}"', 'feature="mean_mean" value="123456.7" tolerance=".1"', 123456.7),
        ('type="gamma" shape="${p}"', 'feature="mean_skewness" value="2" tolerance=".2"', 1),
    ],
)
def test_a_goal_is_met_in_a_narrow_interval_of_a_wide_range(attgen, goal, expected):
    spec = datagen.load(
        format_dataset('<param name="p" min="0" max="1e6"/>', f"<attgen {attgen}/><goal {goal}/>")
    )
    assert float(spec.params["p"]) == pytest.approx(expected, abs=0.15)


def test_a_parameter_disabled_by_another_is_accepted():
    spec = datagen.load(
        format_dataset(
            '<param name="kind" values="fixed;free"/><param name="s" min="5" max="9"/>',
            """<attgen type="normal" stddev="${where(kind == 'free', s, 1)}"/>""",
            '<goal feature="mean_stddev" value="1" tolerance=".1"/>',
        )
    )
    assert spec.params["kind"] == "fixed"


def test_expand_shows_the_solution_and_rows_do_not_change_it(cli, tmp_path):
    (tmp_path / "a.xml").write_text(format_dataset(SHAPE, GAMMA, SKEW))
    assert cli("expand", "a.xml", "-o", "b.xml").status == 0
    assert "goal" not in (tmp_path / "b.xml").read_text()
    for name in "ab":
        assert cli("build", f"{name}.xml", "-o", f"{name}.csv", "--rows", 50).status == 0
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
    shape = json.loads((tmp_path / "a.csv.json").read_text())["params"]["shape"]
    assert f'shape="{shape}"' in (tmp_path / "b.xml").read_text()
    assert cli("verify", "a.csv.json", "--rebuild").status == 0


def test_a_variant_keeps_the_solution():
    spec = datagen.load(
        format_dataset(
            SHAPE,
            '<param name="scale" value="1"/><variant name="wide" set="scale=3"/>',
            '<attgen type="gamma" shape="${shape}" scale="${scale}"/>',
            '<goal feature="mean_mean" value="5" tolerance=".2"/>',
        )
    )
    assert spec.variants["wide"].sample().iloc[:, 0].mean() == pytest.approx(15, abs=0.6)


def test_a_grid_of_goals_in_a_suite():
    template = format_dataset(SHAPE, GAMMA, SKEW.replace('"1"', '"${skew}"'))
    for cell in datagen.load(f'<suite><param name="skew" values=".5;1.5"/>{template}</suite>'):
        assert stats.skew(cell.sample(rows=40_000)).mean() == pytest.approx(cell.params["skew"], abs=0.08)


def test_setting_a_free_parameter_fixes_it():
    assert datagen.load(format_dataset(SHAPE, GAMMA, SKEW), {"shape": 4}).params == {"shape": "4"}
    with pytest.raises(DatagenError, match="no parameter is free"):
        datagen.load(format_dataset(SHAPE, GAMMA, SKEW), {"shape": 40})


def test_an_unreachable_goal_names_the_nearest_value():
    with pytest.raises(DatagenError, match=r"<text>:4: .*at shape=50; widen the range of shape,") as exc_info:
        datagen.load(format_dataset(SHAPE, GAMMA, SKEW.replace('"1"', '"-1"')))
    nearest = float(re.search(r"reached is ([\d.]+),", str(exc_info.value))[1])
    assert nearest == pytest.approx(2 / math.sqrt(50), abs=0.04)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_dataset(SHAPE, GAMMA), ":2: this parameter is free, but there is no <goal>"),
        (
            format_dataset(SHAPE, GAMMA, SKEW.replace("skewness", "skewnes")),
            ":4: .*did you mean 'mean_skewness'",
        ),
        (format_dataset(SHAPE, GAMMA, SKEW.replace("mean_", "")), "such as 'mean_skewness'"),
        (format_dataset(SHAPE, GAMMA, SKEW.replace("mean_skewness", "bayes_error")), "'truth.bayes_error'"),
        (format_dataset(SHAPE, GAMMA, SKEW.replace("mean_skewness", "class_entropy")), "there is no target"),
        (format_dataset(SHAPE, GAMMA, f'<repeat count="0">{SKEW}</repeat>'), ":2: .*there is no <goal>"),
        (
            format_dataset(SHAPE, SCALE, GAMMA.replace("/>", ' scale="${scale}"/>'), SKEW),
            r"^<text>:3: [^\n]*no goal depends on it[^\n]*$",
        ),
        (format_dataset(SHAPE, GAMMA, SKEW, SKEW), ":5: .*another goal"),
        (format_dataset(SHAPE, GAMMA, SKEW.replace('"1"', '"${shape}"')), "depends on a free parameter"),
        (format_dataset(SHAPE, GAMMA, SKEW.replace(".08", ".005"), row_count=300), "most samples would miss"),
        (format_dataset(SHAPE, GAMMA, SKEW, row_count=10**9), "horizon="),
        (format_dataset(SHAPE.replace(".5", "0"), GAMMA, SKEW), "needs a range above 0"),
        (format_dataset(f'<repeat count="1">{SHAPE}{GAMMA}</repeat>', SKEW), "belongs directly in <dataset>"),
        (format_dataset(SHAPE, GAMMA.replace("/>", ' scale="z"/>'), SKEW), ":3: .*'z'"),
    ],
)
def test_invalid_goals_are_rejected(text, message):
    with pytest.raises(DatagenError, match=message):
        datagen.load(text)


def test_optimizer_escapes_a_plateau():
    optimizer = TrustRegionOptimizer(
        lambda point: np.array([100 * (max(point[0], 0.7) - 0.9), 50 * (point[1] - 0.2)]), [0, 0]
    )
    optimizer.minimize_globally(RandomStream("test"))
    assert optimizer.best_point == pytest.approx([0.9, 0.2], abs=0.01)


def test_stream_keys_of_the_solver():
    assert datagen.load(format_dataset(SHAPE, GAMMA, SKEW)).params == {"shape": "4.10761758"}
