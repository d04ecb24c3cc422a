from typing import TYPE_CHECKING, Annotated

import typer

from datagen.cli.options import (
    DataPath,
    Decimal,
    Encoding,
    Experiment,
    Header,
    Ignore,
    Json,
    Keep,
    Nominal,
    NoTarget,
    Target,
    Task,
    create_db_option,
    parse_target,
)
from datagen.cli.terminal import print_json, print_table

if TYPE_CHECKING:
    from datagen.advice.recommendation import RankingEntry, Recommendation, Strategy

_MAX_PRINTED_STRATEGIES = 5


def command(
    data: DataPath,
    target: Target = None,
    no_target: NoTarget = False,
    db: Annotated[
        str | None,
        create_db_option("Use this database's runs, not the shipped results."),
    ] = None,
    experiment: Experiment = None,
    time_weight: Annotated[
        float, typer.Option(metavar="P", help="Rank by score / time^P (A3R). Try 0.02.")
    ] = 0.0,
    task: Task = None,
    nominal: Nominal = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header: Header = None,
    ignore: Ignore = None,
    keep: Keep = None,
    as_json: Json = False,
) -> None:
    """Rank learners for a dataset, with reasons.

    With --no-target, it ranks clustering algorithms.
    """
    from datagen.advice.recommending import recommend

    recommendation = recommend(
        data,
        parse_target(target, no_target),
        db=db,
        experiment=experiment,
        time_weight=time_weight,
        task=task,
        nominal=nominal or (),
        decimal=decimal,
        encoding=encoding,
        header=header,
        ignore=ignore or (),
        keep=keep or (),
    )
    if as_json:
        print_json(recommendation.to_dict())
    else:
        _print_recommendation(recommendation)


def _print_recommendation(recommendation: "Recommendation") -> None:
    assert recommendation.problem
    print(f"{recommendation.dataset}: {recommendation.problem.format_summary()}")
    print(f"Learners for {recommendation.task}, judged from {recommendation.known_datasets} known datasets.")
    for note in recommendation.notes:
        print(note)
    has_a3r = recommendation.ranking[0].a3r is not None
    _print_section(
        ("algorithm", recommendation.measure, "90% range", "seconds", *["A3R"] * has_a3r, ""),
        [
            (
                _format_learner(entry)
                if entry.preprocess == "none"
                else f"{entry.preprocess} > {_format_learner(entry)}",
                f"{entry.expected:.3f}",
                f"{entry.low:.3f} to {entry.high:.3f}",
                entry.seconds and float(f"{entry.seconds:.2g}"),
                *[f"{entry.a3r or 0:.3f}"] * has_a3r,
                "ties with the best" * entry.ties_with_best,
            )
            for entry in recommendation.ranking
        ],
    )
    if any(entry.gain for entry in recommendation.strategies):
        _print_section(
            ("preprocess", "algorithm", recommendation.measure, "gain", "likely changes"),
            [
                (
                    entry.preprocess,
                    _format_learner(entry),
                    f"{entry.expected:.3f}",
                    f"{entry.gain:+.3f}",
                    _format_changes(recommendation, entry),
                )
                for entry in recommendation.strategies[:_MAX_PRINTED_STRATEGIES]
            ],
        )
    _print_section(
        ("nearest dataset", "distance", "best there", recommendation.measure),
        [
            (
                entry.dataset + " (generated)" * entry.generated,
                f"{entry.distance:.2f}",
                entry.best,
                f"{entry.score:.3f}",
            )
            for entry in recommendation.nearest
        ],
    )
    _print_section(
        ("deciding feature", "here", "typical", "favours"),
        [
            (
                entry.feature,
                f"{entry.value:.3g}",
                f"{entry.typical:.3g}",
                f"{entry.favours} over {entry.over}",
            )
            for entry in recommendation.reasons
        ],
    )


def _print_section(header: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
    if rows:
        print()
        print_table(header, rows)


def _format_learner(entry: "RankingEntry | Strategy") -> str:
    return f"{entry.algorithm}({entry.settings})" if entry.settings else entry.algorithm


def _format_changes(recommendation: "Recommendation", strategy: "Strategy") -> str:
    changes = [change for change in recommendation.changes if change.preprocess == strategy.preprocess]
    return ", ".join(f"{change.feature} {change.before:.2g} to {change.after:.2g}" for change in changes[:2])
