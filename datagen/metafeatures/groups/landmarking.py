"""Landmarkers: the cross-validated scores of fast learners."""

from datagen.metafeatures import learners
from datagen.metafeatures.context import FeatureContext
from datagen.metafeatures.declarations import BENSUSAN_GIRAUD_CARRIER, DATAGEN, Feature, Group
from datagen.metafeatures.learners import RANDOM_TREE_COUNT, RANDOM_TREE_DEPTH, score_stumps
from datagen.metafeatures.neighbours import score_one_nn
from datagen.metafeatures.sampling import FOLD_COUNT, MAX_REPEATS, SAMPLE_ROWS


def _score_linear_discriminant(context: FeatureContext) -> float:
    context.require_classes()
    return learners.score_linear_model(context)


def _score_linear_regression(context: FeatureContext) -> float:
    context.require_numeric_target()
    return learners.score_linear_model(context)


GROUP = Group(
    "landmarking",
    f"Accuracy, or R² for a numeric target, in stratified {FOLD_COUNT}-fold cross-validation on a sample of "
    f"{SAMPLE_ROWS:,} rows. It is repeated up to {MAX_REPEATS} times on small data whose rows differ "
    "mainly in their labels. Where several neighbours are equally near, their scores are averaged.",
    (
        Feature(
            "stump",
            "One test, on the attribute that lowers impurity most",
            BENSUSAN_GIRAUD_CARRIER,
            lambda context: score_stumps(context).best,
        ),
        Feature(
            "random_stump",
            "One test, averaged over all attributes",
            BENSUSAN_GIRAUD_CARRIER,
            lambda context: score_stumps(context).average,
        ),
        Feature(
            "worst_stump",
            "One test, on the attribute that lowers impurity least",
            BENSUSAN_GIRAUD_CARRIER,
            lambda context: score_stumps(context).worst,
        ),
        Feature(
            "naive_bayes",
            "Naive Bayes: normal numbers, and label counts plus one",
            BENSUSAN_GIRAUD_CARRIER,
            learners.score_naive_bayes,
        ),
        Feature(
            "one_nn",
            "The nearest neighbour, leaving out one row at a time",
            BENSUSAN_GIRAUD_CARRIER,
            score_one_nn,
        ),
        Feature(
            "elite_nn",
            "The nearest neighbour on what `stump` tests alone",
            BENSUSAN_GIRAUD_CARRIER,
            learners.score_elite_nn,
        ),
        Feature(
            "linear_discriminant",
            "Linear discriminant analysis",
            BENSUSAN_GIRAUD_CARRIER,
            _score_linear_discriminant,
        ),
        Feature(
            "linear_regression", "Least squares, for a numeric target", DATAGEN, _score_linear_regression
        ),
        Feature(
            "random_tree",
            f"The mean of {RANDOM_TREE_COUNT} trees of depth {RANDOM_TREE_DEPTH} that test random "
            "attributes at random quantiles",
            DATAGEN,
            learners.score_random_trees,
        ),
    ),
)
