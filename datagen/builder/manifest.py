"""Creating the manifest of a compiled dataset."""

from dataclasses import fields

from datagen.attgens.graph import Attribute
from datagen.engine.dataset import CompiledDataset
from datagen.formats.manifest import AttributeEntry, Manifest, ModelDescription, ShardEntry
from datagen.plugins import get_current_versions
from datagen.spec.literals import parse_scalar
from datagen.truth.summary import Truth, get_truth
from datagen.versions import get_versions

# A field added to `Truth` becomes a key of the manifest's `truth`, unless it has `repr=False`.
_TRUTH_KEYS = [field.name for field in fields(Truth) if field.repr]


def describe_model(dataset: CompiledDataset, row_count: int) -> ModelDescription:
    """Return the attributes, truth and concepts of `dataset`, for a sample of `row_count` rows."""
    model, truth = dataset.model, get_truth(dataset, row_count)

    def describe_attribute(attribute: Attribute) -> AttributeEntry:
        role = truth.roles.get(attribute.name)
        return AttributeEntry(attribute.name, attribute.labels, tuple(attribute.parents), role)

    return ModelDescription(
        target=model.target,
        attributes=tuple(describe_attribute(output.clean) for output in model.outputs),
        hidden=tuple(
            describe_attribute(attribute) for attribute in model.graph.values() if attribute.is_hidden
        ),
        truth={key: getattr(truth, key) for key in _TRUTH_KEYS},
        concepts=model.concepts,
    )


def create_manifest(
    dataset: CompiledDataset,
    file_name: str,
    format: str,
    row_count: int,
    sample: int,
    shard: ShardEntry | None,
) -> Manifest:
    """Return the manifest of a file of `row_count` rows, still without its hash and its related files."""
    return Manifest(
        **vars(describe_model(dataset, shard.whole_rows if shard else row_count)),
        name=dataset.name,
        variant=dataset.variant,
        file=file_name,
        sha256="",
        rows=row_count,
        seed=dataset.seed,
        sample=sample,
        params={name: parse_scalar(text) for name, text in dataset.params.items()},
        versions=get_versions(),
        spec=dataset.text,
        expanded=dataset.expanded,
        format=format,
        declared_rows=dataset.rows,
        shard=shard,
        plugins=get_current_versions(dataset.plugins),
    )
