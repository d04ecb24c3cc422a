"""Euclidean distances between the sample's rows, and the measures that are based on them."""

from collections.abc import Iterator

import numpy as np

from datagen.metafeatures.context import FeatureContext, memoize, require_applicable
from datagen.metafeatures.sampling import Sample, draw_class_sample, draw_sample
from datagen.table import Array

TIE_TOLERANCE = 1e-12
"""Squared distances that differ by less than this rounding error count as equal."""
_MIN_BLOCK_ROWS = 64


def iter_squared_distances(queries: Array, points: Array) -> Iterator[tuple[slice, Array]]:
    """Yield row slices and blocks of the squared distance matrix, each small enough for the CPU cache."""
    mean = points.mean(axis=0)
    queries, points = queries - mean, points - mean
    left = np.column_stack((-2 * queries, (queries**2).sum(axis=1), np.ones(len(queries))))
    right = np.vstack((points.T, np.ones(len(points)), (points**2).sum(axis=1)))
    block_rows = max(_MIN_BLOCK_ROWS, points.shape[1])
    for start in range(0, len(queries), block_rows):
        yield slice(start, start + block_rows), left[start : start + block_rows] @ right


@memoize
def compute_distances(context: FeatureContext) -> Array:
    """Return the distance matrix, with infinity on its diagonal."""
    points = draw_sample(context).points
    matrix = np.empty((len(points), len(points)))
    for rows, block in iter_squared_distances(points, points):
        # Rounded, so that distances which are equal compare as equal.
        matrix[rows] = np.sqrt(np.maximum(block.round(12), 0))
    np.fill_diagonal(matrix, np.inf)
    return matrix


def score_nearest_neighbour(sample: Sample, points: Array) -> float:
    """Return the leave-one-out accuracy or R2 of 1-NN, averaging over equidistant neighbours."""
    loss = 0.0
    for rows, block in iter_squared_distances(points, points):
        np.fill_diagonal(block[:, rows], np.inf)
        nearest = np.flatnonzero(block <= block.min(axis=1, keepdims=True) + TIE_TOLERANCE)
        row, neighbour = np.divmod(nearest, sample.row_count)
        loss += (compute_loss(sample, sample.y[rows][row], sample.y[neighbour]) / np.bincount(row)[row]).sum()
    return 1 - loss / sample.row_count


def compute_loss(sample: Sample, first: Array, second: Array) -> Array:
    """Return the 0-1 loss for classes, or the squared error for a numeric target."""
    return np.asarray(first != second if sample.class_count else (first - second) ** 2)


@memoize
def score_one_nn(context: FeatureContext) -> float:
    return score_nearest_neighbour(draw_sample(context), draw_sample(context).points)


def interpolate_points(points: Array, repeat: int) -> Array:
    """Interpolate each of `points` with another one, which `repeat` selects, at a quasi-random fraction."""
    fraction = ((np.arange(1, len(points) + 1) + repeat * len(points)) * (np.sqrt(5) - 1) / 2 % 1)[:, None]
    return np.asarray(
        points + fraction * (np.roll(points, 1 + repeat % max(len(points) - 1, 1), axis=0) - points)
    )


@memoize
def _compute_nearest_distances(context: FeatureContext, same_class: bool) -> Array:
    """Return each row's distance to the nearest row of the same class, or of another class."""
    y = draw_class_sample(context).y
    return np.asarray(
        np.where((y[:, None] == y) == same_class, compute_distances(context), np.inf).min(axis=1)
    )


def compute_n1(context: FeatureContext) -> float:
    """Return N1, averaged over the row orders, which break ties between spanning trees."""
    sample, matrix = draw_class_sample(context), compute_distances(context)
    return float(
        np.mean(
            [_compute_boundary_fraction(sample.y[rows], matrix[np.ix_(rows, rows)]) for rows in sample.orders]
        )
    )


def _compute_boundary_fraction(y: Array, matrix: Array) -> float:
    """Return the fraction of rows with a minimum spanning tree edge to another class.

    Uses Prim's algorithm, because SciPy's spanning tree drops the zero-length edges between equal rows.
    """
    tree_distance, parent = np.full(len(y), np.inf), np.zeros(len(y), np.intp)
    is_outside, last_added = np.ones(len(y), bool), 0
    for _ in range(len(y) - 1):
        is_outside[last_added], tree_distance[last_added] = False, np.inf
        closer = np.flatnonzero((matrix[last_added] < tree_distance) & is_outside)
        tree_distance[closer], parent[closer] = matrix[last_added, closer], last_added
        last_added = int(tree_distance.argmin())
    crossing = np.flatnonzero(y != y[parent])
    return len(np.union1d(crossing, parent[crossing])) / len(y)


def compute_n2(context: FeatureContext) -> float:
    intra_distances, inter_distances = (
        _compute_nearest_distances(context, True),
        _compute_nearest_distances(context, False),
    )
    has_neighbour = np.isfinite(intra_distances)
    require_applicable(has_neighbour.any(), "no class has two rows")
    intra_sum, inter_sum = intra_distances[has_neighbour].sum(), inter_distances[has_neighbour].sum()
    return float(intra_sum / (intra_sum + inter_sum)) if intra_sum + inter_sum else 0.5


def compute_n3(context: FeatureContext) -> float:
    context.require_classes()
    return 1 - score_one_nn(context)


def compute_n4(context: FeatureContext) -> float:
    sample = draw_class_sample(context)
    class_points, y, error_count = (
        [sample.points[sample.y == label] for label in range(sample.class_count)],
        np.sort(sample.y),
        0.0,
    )
    for repeat in range(len(sample.orders)):
        interpolated = np.vstack([interpolate_points(rows, repeat) for rows in class_points])
        for rows, block in iter_squared_distances(interpolated, sample.points):
            is_nearest = block <= block.min(axis=1, keepdims=True) + TIE_TOLERANCE
            error_count += (
                (is_nearest & (y[rows, None] != sample.y)).sum(axis=1) / is_nearest.sum(axis=1)
            ).sum()
    return error_count / (sample.row_count * len(sample.orders))


def compute_t1(context: FeatureContext) -> float:
    radius, matrix = _compute_nearest_distances(context, False), compute_distances(context)
    is_covered, ball_count = np.zeros(len(radius), bool), 0
    for centre_index in np.argsort(-radius, kind="stable"):
        if not is_covered[centre_index]:
            is_covered |= matrix[centre_index] < radius[centre_index]
            ball_count += 1
    return ball_count / len(radius)


def compute_lsc(context: FeatureContext) -> float:
    radius = _compute_nearest_distances(context, False)
    return float(
        1
        - ((compute_distances(context) < radius[:, None]).sum() + np.count_nonzero(radius)) / len(radius) ** 2
    )
