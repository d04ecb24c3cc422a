"""Measures goals, `fit`, the natural suite and `cover --fill`.

`python -m benchmarks.coverage [goals|fit|natural|fill]...`; each part takes up to two minutes.
"""

import sys
import time
import warnings

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import datagen
from benchmarks.harness import SHARED
from datagen.coverage.filling import fill_gaps, get_natural_suite_path
from datagen.coverage.points import measure_datasets
from datagen.coverage.reference import DEFAULT_FEATURES, load_shipped_reference
from datagen.coverage.scores import compute_coverages
from datagen.coverage.space import FeatureSpace

COMPLEXITY = ("f1", "f1v", "l2", "n1", "n2", "n3")
GOAL_SPEC = """<dataset rows="1000" seed="{seed}" target="class">
  <param name="gap" min="0" max="5"/>
  <param name="twist" min="0" max="4"/>
  <param name="rho" min="0" max=".95"/>
  <param name="irrelevant" min="0" max="12" integer="true"/>
  <attgen attname="class" type="fixedprob" values="a;b"/>
  <attgen attname="x" type="normal" mean="${{gap}} * (class == 'a')"/>
  <attgen attname="y" type="normal" mean="${{rho}} * (x - ${{gap}} * (class == 'a'))"
          stddev="${{sqrt(1 - rho ** 2)}}"/>
  <attgen attname="u" type="uniform" min="-1" max="1"/>
  <attgen attname="v" type="normal" mean="${{twist}} * where((u > 0) == (class == 'a'), 1, -1)"/>
  <attgen attname="n" count="${{irrelevant}}" type="normal"/>
  {goals}
</dataset>"""
NARROW_SUITE = """<suite design="random" size="{size}" seed="{seed}">
  <param name="rows" min="100" max="5000" scale="log" integer="true"/>
  <param name="width" min="4" max="40" scale="log" integer="true"/>
  <param name="rho" min="0" max=".6"/>
  <param name="error" min=".02" max=".3"/>
  <param name="classes" values="2;3;4"/>
  <dataset rows="${{rows}}">
    <copula spearman="${{rho}}"><attgen attname="x" count="${{width}}" type="normal"/></copula>
    <concept type="linear" classes="${{classes}}" bayeserror="${{error}}"/>
  </dataset>
</suite>"""


def benchmark_goals() -> None:
    """Solve goals that are measured at a random point of the free parameters, and so are feasible."""
    rng, errors, seconds, refused_count = np.random.default_rng(0), [], [], 0
    for seed in range(12):
        point = {"gap": rng.uniform(0, 4), "twist": rng.uniform(0, 3), "rho": rng.uniform(0, 0.9)}
        reference_spec = datagen.load(
            GOAL_SPEC.format(seed=99, goals=""), point | {"irrelevant": rng.integers(13)}
        )
        features = rng.choice(COMPLEXITY, 1 + seed % 4, replace=False).tolist()
        goal_values = (
            sum(datagen.describe(reference_spec.sample(sample=k), features=features) for k in range(4)) / 4
        )
        goal_elements = "".join(
            f'<goal feature="{k}" value="{x:.3f}" tolerance=".03"/>' for k, x in goal_values.items()
        )
        # Neither of these changes the best single attribute.
        fixed = {name: point[name] for name in ("twist", "rho") if features == ["f1"]}
        start_time = time.perf_counter()
        try:
            spec = datagen.load(GOAL_SPEC.format(seed=seed, goals=goal_elements), fixed)
        except datagen.DatagenError as error:
            print(error)
            refused_count += 1
            continue
        seconds.append(time.perf_counter() - start_time)
        measurements = [datagen.describe(spec.sample(sample=k), features=features) for k in range(3)]
        errors.append(np.mean([abs(measurement - goal_values).mean() for measurement in measurements]))
    print(f"goals: {refused_count} of 12 refused; mean absolute error on fresh samples {np.mean(errors):.3f}")
    print(f"  seconds to solve: mean {np.mean(seconds):.1f}, max {max(seconds):.1f}")


def compute_accuracies(frame) -> list[float]:
    frame = frame.sample(min(len(frame), 3000), random_state=0)
    numeric_encoder = make_pipeline(SimpleImputer(), StandardScaler())
    nominal_encoder = OneHotEncoder(sparse_output=False, max_categories=32)
    encoder = make_column_transformer(
        (numeric_encoder, make_column_selector(dtype_include="number")),
        (nominal_encoder, make_column_selector(dtype_exclude="number")),
    )
    x, y = encoder.fit_transform(frame.iloc[:, :-1]), frame.iloc[:, -1].cat.codes
    learners = (DecisionTreeClassifier(random_state=0), GaussianNB(), KNeighborsClassifier(1))
    return [cross_val_score(learner, x, y, cv=KFold(5)).mean() for learner in learners]


def benchmark_fit() -> None:
    gaps, seconds, lines = [], [], []
    for path in sorted((SHARED / "data" / "natural").glob("*.arff")):
        start_time = time.perf_counter()
        text = datagen.fit(path)
        seconds.append(time.perf_counter() - start_time)
        lines.append(text.count("\n"))
        gaps.append(
            np.subtract(
                compute_accuracies(datagen.load(text).sample()), compute_accuracies(datagen.read(path))
            )
        )
    tree, bayes, neighbour = np.median(np.abs(gaps), axis=0)
    print(f"fit: median gap in accuracy: tree {tree:.3f}, naive Bayes {bayes:.3f}, 1-NN {neighbour:.3f}")
    print(f"  seconds: median {np.median(seconds):.1f}, max {max(seconds):.1f}")
    print(f"  lines: median {np.median(lines):.0f}, max {max(lines)}")


def benchmark_natural() -> None:
    coverage = datagen.cover(get_natural_suite_path())
    print(f"natural: {coverage.scores}\n  half of the reference: {coverage.baseline}")


def benchmark_fill(count: int = 8) -> None:
    """Fill against half of the reference, and score on the other half."""
    reference = load_shipped_reference(DEFAULT_FEATURES)
    narrow_points = measure_datasets(
        list(datagen.load(NARROW_SUITE.format(size=36 + count, seed=1))), DEFAULT_FEATURES
    )
    natural_points = measure_datasets(
        list(datagen.load(get_natural_suite_path(), seed=5).with_size(4 * count)), DEFAULT_FEATURES
    )
    suite = narrow_points.take(range(36))
    for half in (0, 1):
        training_points, test_points = (
            reference.take(range(start, len(reference), 2)) for start in (half, 1 - half)
        )
        space = FeatureSpace.fit_unit_invariant(test_points.values)

        def compute_coverage(points, space=space, test_points=test_points):
            return compute_coverages(space.transform(points.values), space.transform(test_points.values))[0]

        filled_coverage = compute_coverage(
            suite.concat(fill_gaps(suite, training_points, count, 0, None, None).points)
        )
        natural_coverages = [
            compute_coverage(suite.concat(natural_points.take(range(k * count, (k + 1) * count))))
            for k in range(4)
        ]
        print(
            f"fill: coverage {compute_coverage(suite):.2f}; "
            f"with {count} more of its own {compute_coverage(narrow_points):.2f}, "
            f"of the natural suite {np.mean(natural_coverages):.2f}, aimed {filled_coverage:.2f}"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {
        "goals": benchmark_goals,
        "fit": benchmark_fit,
        "natural": benchmark_natural,
        "fill": benchmark_fill,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
