from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from lxml import html
from scipy import stats

import datagen
from datagen import plot
from datagen.errors import DatagenError
from datagen.experiments import learner
from datagen.experiments.evaluation import evaluation
from datagen.reports.factor_charts import find_winners
from datagen.reports.findings import describe_best
from datagen.reports.plotting import wrap_label

SUITE = """<suite name="s" design="factorial" replicates="5">
  <param name="flip" values="0;.3"/><param name="width" values="2;3"/>
  <dataset rows="300"><attgen attname="x" count="${width}" type="normal"/><concept type="linear"/>
  <noise attributes="class" rate="${flip}"/></dataset></suite>"""


@pytest.fixture(scope="module")
def factorial_db(tmp_path_factory):
    path = tmp_path_factory.mktemp("factorial") / "runs.db"
    trees = [learner("tree", min_samples_leaf=size) for size in (1, 5, 40)]
    datagen.run(db=path, data=SUITE, algorithms=[*trees, "lda"], evaluation=evaluation("holdout"), jobs=1)
    return path


def test_a_band_is_the_t_interval_over_replicates(factorial_db):
    sql = """SELECT avg(accuracy) AS mean FROM results JOIN dataset_params USING (dataset_id)
        WHERE algorithm = 'lda' AND name = 'flip' AND value > 0 GROUP BY replicate"""
    means = datagen.db.query(sql, factorial_db)["mean"]
    (axes,) = plot("effect", "flip", factorial_db).axes
    vertices = axes.collections[0].get_paths()[0].vertices
    assert axes.lines[0].get_ydata()[1] == pytest.approx(means.mean())
    expected = stats.t.interval(0.95, 4, means.mean(), means.sem())
    assert np.unique(vertices[vertices[:, 0] > 0, 1]) == pytest.approx(expected)


def test_a_parameter_is_one_line_in_numeric_order(factorial_db):
    (line,) = plot("effect", db=factorial_db).axes[-1].lines
    assert list(line.get_xdata()) == [1, 5, 40]


def test_by_gives_a_panel_per_level(factorial_db):
    figure = plot("effect", "min_samples_leaf", factorial_db, by="flip")
    assert [axes.get_title() for axes in figure.axes] == ["flip = 0", "flip = 0.3"]


def test_the_map_names_the_winner_on_a_linear_concept(factorial_db):
    (axes,) = plot("mine", factorial_db, axes=["flip", "width"]).axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("flip", "width")
    assert axes.texts[0].get_text().startswith("lda\n")


@pytest.mark.parametrize("learner_count", [2, 5])
def test_equal_learners_rarely_have_a_significant_lead(learner_count):
    cells = pd.Series(np.repeat(np.arange(300), 6))
    scores = pd.DataFrame(np.random.default_rng(0).normal(size=(len(cells), learner_count)))
    matrix = SimpleNamespace(scores=scores, datasets=pd.DataFrame({"unit": np.tile(np.arange(6), 300)}))
    false_count = find_winners(matrix, [cells, cells * 0], 0.05)["is_significant"].sum()
    assert stats.binomtest(int(false_count), 300, 0.05, "greater").pvalue > 0.01


@pytest.mark.parametrize("study", ["effect", "regress", "mine", "diagnose", "curves", "profile"])
def test_every_study_saves_a_figure(db, tmp_path, study):
    plot(study, db=db, output=tmp_path / "figure.pdf")
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        ("efect", {}, "did you mean 'effect'"),
        ("effect", {"output": "figure.txt"}, "one of the extensions"),
        ("effect", {"axes": ["flip", "width"]}, "applies to the study mine"),
        ("mine", {"axes": ["flip"]}, "two different axes"),
        ("mine", {"axes": ["flip", "algorithm"]}, "varies within a dataset"),
    ],
)
def test_invalid_options_are_refused(factorial_db, study, options, message):
    with pytest.raises(DatagenError, match=message):
        plot(study, db=factorial_db, **options)


def test_a_label_wraps_at_punctuation_and_loses_nothing():
    assert wrap_label("forest(max_depth=3, n=10)", 12) == "forest(max_\ndepth=3, n=\n10)"


@pytest.mark.slow
def test_the_report_shows_that_the_effect_of_a_setting_depends_on_noise(factorial_db, tmp_path):
    answer = html.parse(datagen.report(factorial_db, tmp_path / "r.html")).xpath("//section[h2='Answer']")[0]
    effects = datagen.study.effect("min_samples_leaf", factorial_db, by="flip").query("level == '40'")
    clean, noisy = effects["effect"]
    assert f"by {clean:+.2g} where flip is 0, by {noisy:+.2g} where flip is 0.3" in answer.text_content()
    assert answer.xpath("figure/@id")[0] == "figure-interaction-1"


def test_a_disagreement_of_rank_and_mean_is_explained():
    scores = pd.DataFrame({"steady": [0.81, 0.81, 0.81, 0.5], "robust": [0.8, 0.8, 0.8, 0.9]})
    ranks = pd.DataFrame(
        {"learner": list(scores), "mean_rank": [1.25, 1.75], "mean": scores.mean(), "ties_with_best": True}
    )
    (text,) = describe_best(ranks, SimpleNamespace(scores=scores, sign=1, measure="accuracy"))
    assert "steady has the best mean rank (1.25), but robust has the best mean accuracy (0.825)" in text
    assert "ahead of robust on 3, by 0.01 on average, and behind on 1, by 0.4 on average" in text
