import pytest

from datagen.expdb.records import DatasetRecord
from datagen.experiments.runner.reading import read_experiment

SPEC = """<experiment seed="{}"><data files="{}"/>
  <algorithm name="tree" size="{}"><param name="max_depth" min="1" max="{}" integer="true"/></algorithm>
</experiment>"""


@pytest.mark.parametrize(("size", "maximum"), [(5, 3), (4, 3), (10, 9)])
def test_a_large_sample_covers_every_integer_of_a_range(tmp_path, size, maximum):
    (data := tmp_path / "d.csv").touch()
    for seed in range(10):
        alternatives = read_experiment(SPEC.format(seed, data, size, maximum), {}).alternatives(
            DatasetRecord("", "", "")
        )
        assert {choice.value.params["max_depth"] for choice in alternatives.learners} == set(
            range(1, maximum + 1)
        )
