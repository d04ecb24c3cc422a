"""Candidates as scikit-learn pipelines that take a DataFrame."""

from collections.abc import Collection, Mapping
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler

from datagen.advice.candidates import Candidate
from datagen.advice.estimators import MixedNaiveBayes, Votes, as_numbers
from datagen.experiments.design_matrix import DesignMatrix
from datagen.experiments.encoding import MAX_INDICATORS
from datagen.experiments.scalers import ColumnScaler, ScaledTargetRegressor
from datagen.experiments.scaling import SCALINGS

Stages = list[tuple[str, Any]]


def create_model(
    members: Mapping[Candidate, int], schema: DesignMatrix, date_columns: Collection[str], seed: int
) -> Any:
    """Return the pipeline of a single member, or a voting ensemble weighted by the values of `members`."""
    pipelines = [create_pipeline(candidate, schema, date_columns, seed) for candidate in members]
    if len(pipelines) == 1:
        return pipelines[0]
    names = [f"{candidate.algorithm}_{number}" for number, candidate in enumerate(members, 1)]
    weights = list(members.values())
    if not schema.classes:
        return VotingRegressor(list(zip(names, pipelines, strict=True)), weights=weights)
    voters = [pipeline if hasattr(pipeline, "predict_proba") else Votes(pipeline) for pipeline in pipelines]
    return VotingClassifier(list(zip(names, voters, strict=True)), voting="soft", weights=weights)


def create_pipeline(
    candidate: Candidate, schema: DesignMatrix, date_columns: Collection[str], seed: int
) -> Pipeline:
    """Return the unfitted pipeline of `candidate` for DataFrames with the columns of `schema`."""
    numeric, nominal = (
        [schema.inputs[index].name for index in schema.get_column_indices(kind)] for kind in (False, True)
    )
    steps, encoding = candidate.chain.steps, candidate.learner.encoding

    def create_stages(kind: str) -> Stages:
        stages: Stages = []
        for step in steps:
            if step.input_kind == kind:
                if step.scaling:
                    stages.append((f"{step.name}_input", ColumnScaler(step.scaling)))
                stages.append((step.name, step.create_estimator(schema.task, seed)))
        return stages

    numeric_stages: Stages = [("dates", FunctionTransformer(as_numbers))] if date_columns else []
    median_imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    numeric_stages += [*create_stages("numeric"), ("fill", median_imputer), *create_stages("filled")]
    joint_stages = create_stages("onehot")
    is_binned, is_ordinal = (
        any(step.outputs_labels for step in steps),
        encoding == "codes" and not joint_stages,
    )
    if is_binned and not is_ordinal:
        numeric_stages[-1][1].set_params(encode="onehot-dense")
    if encoding in SCALINGS and not is_binned:
        is_standard = encoding == "scaled" and candidate.learner.ignores_constant_columns
        (joint_stages or numeric_stages).append(
            ("rescale", StandardScaler() if is_standard else ColumnScaler(encoding))
        )

    nominal_stages: Stages = [("encode", _create_label_encoder(is_ordinal))]
    if any(step.imputes_labels for step in steps):
        nominal_stages.insert(0, ("fill", SimpleImputer(strategy="most_frequent")))
    branches = (
        ("numeric", Pipeline(numeric_stages), numeric),
        ("nominal", Pipeline(nominal_stages), nominal),
    )

    estimator = candidate.learner.create_estimator(schema.task, seed)
    if candidate.algorithm == "naive_bayes":
        estimator = MixedNaiveBayes(
            is_ordinal * (len(nominal) + is_binned * len(numeric)), **estimator.get_params()
        )
    if candidate.learner.should_scale_target(schema.task):
        estimator = ScaledTargetRegressor(estimator)
    columns = ColumnTransformer([branch for branch in branches if branch[2]])
    return Pipeline([("columns", columns), *joint_stages, (candidate.algorithm, estimator)])


def _create_label_encoder(is_ordinal: bool) -> Any:
    if is_ordinal:
        return OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1)
    return OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=MAX_INDICATORS + 1)
