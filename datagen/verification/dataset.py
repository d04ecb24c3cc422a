"""Verifying one data file against its manifest."""

from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from datagen.builder.index import matches_index_value
from datagen.builder.output_file import OutputFile
from datagen.builder.shards import parse_shard
from datagen.engine.loading import load_expanded
from datagen.errors import DatagenError, Diagnostic, SourceLocation, add_location, format_list
from datagen.formats.manifest import FORMAT_VERSION, Manifest, get_manifest_path, read_manifest
from datagen.formats.writing import resolve_file_type
from datagen.ownership import compute_file_sha256
from datagen.plugins import find_changed_plugins, require_plugins
from datagen.spec import limits
from datagen.truth.clean import get_clean_truth
from datagen.truth.summary import get_truth
from datagen.verification.calibration import create_calibration_tests
from datagen.verification.conformance import ConformanceTests
from datagen.verification.reading import read_stored_tables
from datagen.verification.replay import Replay, is_close
from datagen.verification.result import Verification
from datagen.versions import get_versions


@dataclass(frozen=True)
class _Note:
    text: str


Findings = Iterator[str | _Note]
"""Error messages, and notes that do not fail the verification."""


def verify_dataset(path: Path, index_row: Mapping[str, str], alpha: float, rebuild: bool) -> Verification:
    """Verify `path` and its variants, which share the significance level `alpha`."""
    base_manifest = read_manifest(path)
    paths = [path, *map(path.with_name, base_manifest.variant_files if base_manifest else ())]
    with add_location(SourceLocation(str(path))):
        require_plugins(base_manifest.plugins if base_manifest else {})
    errors, notes = [], []
    for data_path in paths:
        is_base, location = data_path is path, SourceLocation(str(data_path))
        manifest = base_manifest if is_base else read_manifest(data_path)
        if base_manifest and manifest and not manifest.is_same_build(base_manifest):
            errors.append(Diagnostic(f"this is from another build than {path.name}; rebuild both", location))
        findings = _verify_file(
            data_path, manifest, index_row if is_base else {}, alpha / len(paths), rebuild
        )
        try:
            with np.errstate(all="ignore"):
                for finding in findings:
                    if isinstance(finding, _Note):
                        notes.append(f"{location}: {finding.text}")
                    else:
                        errors.append(Diagnostic(finding, location))
        except DatagenError as error:
            errors += [Diagnostic(diagnostic.message, location) for diagnostic in error.diagnostics]
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            # Each key has a valid type, but `spec`, `params` and `expanded` may be inconsistent.
            errors.append(Diagnostic(f"its manifest is damaged ({type(error).__name__}: {error})", location))
    return Verification(len(paths), tuple(errors), tuple(notes))


def _verify_file(
    path: Path, manifest: Manifest | None, index_row: Mapping[str, str], alpha: float, rebuild: bool
) -> Findings:
    if manifest is None:
        if get_manifest_path(path).exists():
            yield "its manifest is damaged, or is for a file of another name"
        else:
            yield "its manifest is missing" if path.exists() else "this file is missing"
        return
    for name, text in index_row.items():
        value = manifest.params.get(name)
        if value is not None and text and not matches_index_value(value, text):
            yield f"the index says {name}={text}, but it was built with {name}={value}"
    is_intact = yield from _verify_hash(path, manifest.sha256, "this file")
    intact_truth_path = None
    if truth_entry := manifest.truth_file:
        truth_path = path.with_name(truth_entry.file)
        if (yield from _verify_hash(truth_path, truth_entry.sha256, truth_path.name)):
            intact_truth_path = truth_path
    if manifest.invalid_keys:
        yield f"its manifest is damaged (missing or invalid: {format_list(manifest.invalid_keys)})"
        return
    if manifest.format_version > FORMAT_VERSION:
        yield f"its manifest has the newer format {manifest.format_version}; upgrade datagen"
        return
    for label in find_changed_plugins(manifest.plugins):
        yield _Note(
            f"it was built with {manifest.plugins[label]} of the plugin {label}, which has since changed"
        )
    output_file = _load_output_file(path, manifest)
    if is_intact:
        yield from _verify_declarations(path, output_file, manifest, alpha)
    if rebuild:
        yield from _verify_rebuild(path if is_intact else None, output_file, manifest.sha256, manifest)
        yield from _verify_bayes_error(output_file, manifest)
        if truth_entry:
            truth_file = replace(output_file.to_truth_file(), format_version=manifest.format_version)
            yield from _verify_rebuild(intact_truth_path, truth_file, truth_entry.sha256, manifest)


def _verify_hash(path: Path, expected_sha256: str, subject: str) -> Generator[str, None, bool]:
    sha256 = compute_file_sha256(path)
    if sha256 is None:
        yield f"{subject} cannot be read" if path.exists() else f"{subject} is missing"
    elif sha256 != expected_sha256:
        yield f"{subject} has changed: its SHA-256 starts with {sha256[:12]}, not {expected_sha256[:12]}"
    return sha256 == expected_sha256


def _load_output_file(path: Path, manifest: Manifest) -> OutputFile:
    dataset, shard = load_expanded(manifest.expanded), manifest.shard
    row_count = shard.whole_rows if shard else manifest.rows
    limits.ROWS.check(row_count)
    variant = manifest.variant if manifest.variant in dataset.variants else None
    output_file = OutputFile(
        dataset, variant, resolve_file_type(path, manifest.format), row_count, manifest.sample
    )
    output_file = output_file.select_shard(parse_shard(shard.part if shard else None))
    if output_file.dataset.seed != manifest.seed or len(output_file.row_range) != manifest.rows:
        raise DatagenError("its manifest is inconsistent: seed or rows contradicts expanded or shard")
    return output_file


def _verify_declarations(path: Path, output_file: OutputFile, manifest: Manifest, alpha: float) -> Findings:
    model, replay = output_file.dataset.model, Replay(output_file)
    conformance = ConformanceTests(model, list(create_calibration_tests(manifest, model)))
    for table in read_stored_tables(path, output_file, model.schema):
        for block in replay.iter_blocks(table):
            conformance.add(block)
    if replay.row_count != manifest.rows:
        yield f"it has {replay.row_count:,} rows, not {manifest.rows:,}"
        return
    for name, count in (+replay.mismatch_counts).items():
        yield f"'{name}' differs from its declared value in {count:,} rows"
    yield from conformance.find_rejections(output_file.row_count, alpha)
    if untested_names := conformance.find_untested_attributes():
        yield _Note(
            f"not tested, as floats are too coarse for their distribution: {format_list(untested_names)}"
        )


def _verify_bayes_error(output_file: OutputFile, manifest: Manifest) -> Findings:
    """Compute the Bayes error again. That of a format 1 manifest is the clean one."""
    dataset, stored = output_file.dataset, manifest.truth.get("bayes_error")
    if stored is None:
        return
    if manifest.format_version == 1:
        clean = get_clean_truth(dataset.model, dataset.seed, output_file.row_count)
        expected, standard_error = clean.risk, clean.standard_error
    else:
        truth = get_truth(dataset, output_file.row_count)
        expected, standard_error = truth.bayes_error, truth.standard_error or 0.0
    # Other library versions may sample other rows, so the two estimates can be independent.
    if expected is not None and abs(stored - expected) > 6 * standard_error + 1e-6 * expected:
        yield f"its manifest has a Bayes error of {stored:.4g}, but its spec gives {expected:.4g}"


def _verify_rebuild(path: Path | None, output_file: OutputFile, sha256: str, manifest: Manifest) -> Findings:
    """Regenerate `output_file` and compare it with `sha256`. `path` is the stored file, if it is intact."""
    if output_file.write(partial(OutputFile.encode_blocks, jobs=1), len) == sha256:
        return
    subject = "its truth" if output_file.is_truth else "it"
    other_versions = [
        f"{name} {version}"
        for name, version in manifest.versions.items()
        if get_versions().get(name) != version
    ]
    # Compressed bytes also depend on zlib, whose version the manifest does not record.
    if path is None or not (other_versions or output_file.file_type.gzip):
        yield f"rebuilt from the manifest, {subject} has different bytes"
        return
    start, stop, mismatch_count = output_file.row_range.start, output_file.row_range.stop, 0
    for stored in read_stored_tables(path, output_file, output_file.sample_table(0, 0)):
        rebuilt = output_file.sample_table(start, min(start + stored.row_count, stop))
        if rebuilt.row_count == stored.row_count:
            for stored_column, rebuilt_column in zip(stored.columns, rebuilt.columns, strict=True):
                mismatch_count += int((~is_close(stored_column.values, rebuilt_column.values)).sum())
        start += stored.row_count
    if mismatch_count or start != stop:
        yield f"rebuilt from the manifest, {subject} differs in {mismatch_count:,} cells"
    else:
        cause = format_list(other_versions) or "another zlib"
        yield _Note(
            f"rebuilt from the manifest, {subject} differs only in last digits; it was built with {cause}"
        )
