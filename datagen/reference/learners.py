"""The reference page on learners, preprocessing steps and scores."""

from datagen.expdb import schema
from datagen.experiments.components import Component
from datagen.experiments.encoding import ENCODINGS
from datagen.experiments.learners.builtin import LEARNERS, PROPERTIES
from datagen.experiments.preprocessing.builtin import INPUT_KINDS, STEPS
from datagen.reference.markdown import format_page, format_table


def _format_estimators(component: Component) -> str:
    names = {task: type(component.create_estimator(task)).__name__ for task in component.factories}
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names.values()))


def format_learners_page() -> str:
    learner_rows = (
        (
            f"`{name}`",
            component.doc,
            ", ".join(component.factories),
            _format_estimators(component),
            f"`{component.encoding}`",
        )
        for name, component in LEARNERS.items()
    )
    property_rows = (
        (
            f"`{name}`",
            doc,
            ", ".join(
                key for key, component in LEARNERS.items() if getattr(component.properties, name) is True
            ),
        )
        for name, doc in PROPERTIES.items()
    )
    step_rows = (
        (f"`{name}`", component.doc, INPUT_KINDS[component.input_kind], _format_estimators(component))
        for name, component in STEPS.items()
    )
    blocks = [
        "# Learners, preprocessing and scores",
        "A `<param>` sets a parameter of the estimator named here. Defaults are scikit-learn's unless the "
        "description says otherwise, and a `random_state` that is unset is the experiment's seed.",
        "## Learners",
        format_table(("Name", "What", "Tasks", "Estimator", "Encoding"), learner_rows),
        "Where the training rows hold a single class, every learner predicts it.",
        "## Units",
        "By default, no built-in learner or step depends on the unit or origin of a numeric column or of the "
        "target; `rmse` and `mae` are in the target's unit. The remaining effect is floating-point rounding, "
        "which can break a tie between neighbours in `knn`. `scaled` treats a column as constant if its "
        "standard deviation is below 2e-16 times its mean times the row count.",
        "The regressors other than `majority`, `linear`, `ridge` and `knn`, which do not need it, are fitted "
        "to the standardised target. So `epsilon`, `ccp_alpha` and similar parameters refer to a target of "
        "variance 1. With a Poisson or gamma loss the target is only divided by its mean.",
        '`encoding="onehot"` gives a learner unscaled inputs, as when all columns share a meaningful unit, '
        "or when a step such as `minmax` should decide the scale for a classifier or regressor. "
        "Your own estimator, such as "
        '`class="sklearn.svm.SVR"`, gets the unscaled target, and by default unscaled inputs.',
        "## Encodings",
        "An encoding is fitted on the training rows, after any preprocessing. Labels are in sorted order, a "
        "class is its index in that order, and rows without a target are left out.",
        format_table(
            ("Name", "The learner receives"), ((f"`{name}`", doc) for name, doc in ENCODINGS.items())
        ),
        "## General properties",
        "These are judgements about each learner, not measurements. They are columns of `algorithms`.",
        format_table(("Property", "Meaning", "Holds for"), property_rows),
        "## Preprocessing",
        "Nominal attributes bypass a step that takes only numeric ones. Resampling changes only training "
        "rows; its `ratio` is the size of the smallest class afterwards, as a share of the largest.",
        format_table(("Name", "What", "Takes", "Estimator"), step_rows),
        "## Scores",
        "Each is stored for every fold. A run's score is the mean over the folds that have it: a fold "
        "with one class has no AUC, and one with a constant target no R2.",
        format_table(("Column", "Meaning"), ((f"`{name}`", doc) for name, doc in schema.SCORES.items())),
    ]
    return format_page(blocks)
