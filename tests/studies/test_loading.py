import pytest

from datagen import run, study
from datagen.experiments import learner


@pytest.mark.slow
def test_a_label_is_the_whole_name_of_a_single_setting(tmp_path):
    spec = '<dataset rows="40"><attgen attname="x" type="normal"/><concept type="linear"/></dataset>'
    algorithms = [learner("tree", label="deep", max_depth=9), learner("tree", max_depth=2)]
    run(data=spec, algorithms=algorithms, evaluation="holdout", db=tmp_path / "e.db", jobs=1)
    assert set(study.compare(tmp_path / "e.db").learner) == {"deep", "tree(max_depth=2)"}
