import pytest
from sklearn.base import BaseEstimator, ClassifierMixin

from datagen.errors import DatagenError
from datagen.experiments import learner, step
from datagen.experiments.learners import LEARNERS
from datagen.experiments.preprocessing import STEPS, chain
from datagen.experiments.runner.identity import create_preprocessing_record, create_setup_record


class MissingAttribute(ClassifierMixin, BaseEstimator):
    def __init__(self, depth=1):
        self.renamed_depth = depth


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("classification", {"logistic", "knn", "majority"}),
        ("regression", {"linear", "ridge", "knn", "majority"}),
        ("clustering", set()),
    ],
)
def test_only_learners_with_unchanged_scores_keep_their_format_1_identity(task, expected):
    records = [
        create_setup_record(learner(name), task, 0).algorithm
        for name in LEARNERS
        if task in LEARNERS[name].factories
    ]
    unchanged = {record.name for record in records if "revision" not in record.version}
    assert unchanged == expected


def test_only_steps_with_unchanged_scores_keep_their_format_1_version():
    unchanged = {name for name in STEPS if "revision" not in step(name).compute_version("classification")}
    assert unchanged == {"impute", "scale", "minmax", "oversample", "undersample", "rotate"}


def test_pca_after_a_scaling_step_keeps_its_format_1_identity():
    record = create_preprocessing_record(chain("scale;pca"), "classification", 0)
    assert record.steps[1]["takes"] == "onehot"
    assert "revision" not in record.steps[1]["version"]


def test_parameters_and_encodings_do_not_change_the_version():
    variants = (learner("knn"), learner("knn", weights="distance"), learner("knn", encoding="onehot"))
    assert len({variant.compute_version("classification") for variant in variants}) == 1


@pytest.mark.parametrize("estimator", [MissingAttribute(), f"{__file__}:MissingAttribute"])
@pytest.mark.parametrize("make_component", [learner, step])
def test_an_exception_in_get_params_becomes_a_message(make_component, estimator):
    with pytest.raises(
        DatagenError, match=r"get_params .* MissingAttribute raised AttributeError: .*'depth'"
    ):
        make_component(estimator)


@pytest.mark.parametrize(
    ("component", "message"),
    [
        (
            learner("naive_bayes", alpha=-1),
            r"'alpha' parameter must be a number in the range \[0, inf\), not -1",
        ),
        (step("select", k=1.5), "'k' parameter must be an integer"),
        (step("smote", ratio=0), r"range \(0, 1\], not 0"),
        (learner("logistic", C=-1), "'C' parameter"),
    ],
)
def test_an_invalid_parameter_is_rejected_before_fitting(component, message):
    with pytest.raises(DatagenError, match=message):
        component.create_validated_estimator("classification")
