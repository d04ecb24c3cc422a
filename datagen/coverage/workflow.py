"""The complete `cover` workflow: validate the outputs, measure, draw the map and fill the gaps."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from datagen.coverage.covering import Coverage, check_thresholds, cover, validate_map_path
from datagen.coverage.filling import FILL_LIMIT, Fill, load_prior
from datagen.coverage.points import Progress
from datagen.coverage.summary import Section, format_sections
from datagen.errors import DatagenError
from datagen.ownership import check_output, check_spec_output


@dataclass(frozen=True)
class CoverResult:
    """A coverage, and the fill suite that was written to `output`, if any."""

    coverage: Coverage
    fill: Fill | None
    output: Path | None

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `cover --json`."""
        result = self.coverage.to_dict()
        if fill := self.fill:
            result["fill"] = {
                "file": str(self.output),
                "datasets": len(fill.points),
                **asdict(fill.scores),
                "verdict": fill.scores.verdict,
            }
        return result

    def format_sections(self) -> Iterator[Section]:
        """Yield the lines and tables of the text output."""
        yield from format_sections(self.coverage)
        if self.fill:
            scores = self.fill.scores
            yield (
                f"{self.output}: {len(self.fill.points)} more datasets. With them, against this reference: "
                f"{scores.verdict} (coverage {scores.coverage:.2f}, converse {scores.converse:.2f}, "
                f"AUC {scores.auc:.2f})"
            )


def run_cover(
    suites: Sequence[Path],
    against: Path | None,
    *,
    no_reference: bool,
    map_path: Path | None,
    color: str | None = None,
    fill_count: int | None,
    vary: Path | None,
    output: Path | None,
    thresholds: tuple[float | None, ...],
    force: bool,
    jobs: int | None,
    create_progress: Callable[[str], AbstractContextManager[Progress]],
    **cover_options: Any,
) -> CoverResult:
    """Call `cover`, `Coverage.save_map` and `Coverage.fill`, validating all arguments before any work.

    `thresholds` are the arguments of `Coverage.require`, which the caller applies after showing the result.
    `create_progress` receives the name of each phase.
    """
    if no_reference and (against or fill_count):
        raise DatagenError("--no-reference is mutually exclusive with --against and --fill; remove one")
    if (fill_count is None) != (output is None):
        raise DatagenError("--fill N and -o SPEC require each other; for the plot, use --map FILE")
    if vary and not fill_count:
        raise DatagenError("--vary SUITE requires --fill N; add it")
    # --set applies to the suites being covered, and so to the varied suite only if it is one of them.
    is_covered = vary and vary.resolve() in map(Path.resolve, suites)
    prior = load_prior(vary, output, cover_options.get("params") if is_covered else None) if vary else None
    if color and not map_path:
        raise DatagenError("--color applies to the map; add --map FILE")
    inputs = dict.fromkeys(suites, "the suite itself") | ({against: "the reference"} if against else {})
    if output:
        check_output(output, inputs=inputs, force=force)
        check_spec_output(output)
    check_thresholds(not no_reference, *thresholds)
    FILL_LIMIT.check(fill_count or 0)
    if map_path:
        check_output(validate_map_path(map_path), inputs=inputs, force=force)

    source = suites[0] if len(suites) == 1 else suites
    with create_progress("Describing") as progress:
        reference = False if no_reference else against
        coverage = cover(source, reference, jobs=jobs, progress=progress, **cover_options)
    if output:
        # Checked again before the map is written, now that the files in directories and specs are known.
        check_output(output, inputs=coverage.sources, force=force)
    if map_path:
        coverage.save_map(map_path, color=color, force=force)
    if not fill_count:
        return CoverResult(coverage, None, None)
    with create_progress("Filling") as progress:
        fill = coverage.fill(fill_count, output, vary=prior, force=force, jobs=jobs, progress=progress)
    return CoverResult(coverage, fill, output)
