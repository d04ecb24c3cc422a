"""Chains of preprocessing steps. A step is fitted on training rows only."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from datagen.errors import DatagenError, truncate_text
from datagen.experiments.components import load_user_estimator, resolve_component
from datagen.experiments.encoding import ENCODINGS
from datagen.experiments.preprocessing.builtin import ALL_TASKS, STEPS, Step
from datagen.spec import literals

__all__ = ["STEPS", "Chain", "Step", "chain", "step"]

_SCALING_STEPS = ("scale", "minmax", "quantile")


@dataclass(frozen=True, eq=False)
class Chain:
    steps: tuple[Step, ...] = ()

    def __post_init__(self) -> None:
        # Standardising inside `pca` would undo the scaling that the previous step chose.
        steps = list(self.steps)
        for index, (previous, current) in enumerate(pairwise(self.steps), 1):
            if previous.builtin_name in _SCALING_STEPS and current.builtin_name == "pca":
                encoding = "onehot" if current.input_kind == "scaled" else current.input_kind
                steps[index] = replace(current, input_kind=encoding, follows_scaling_step=True)
        object.__setattr__(self, "steps", tuple(steps))

    @property
    def scales_inputs(self) -> bool:
        """Whether a step chooses the scale of the numeric attributes."""
        return any(step.builtin_name in (*_SCALING_STEPS, "pca") for step in self.steps)

    @property
    def is_portable(self) -> bool:
        return all(step.is_portable for step in self.steps)


def step(source: Any, /, *, label: str | None = None, encoding: str | None = None, **params: Any) -> Step:
    """Return a preprocessing step with the given parameters.

    Parameters
    ----------
    source : str or transformer
        A built-in step's name, `package.Name`, `file.py:Name` or a scikit-learn transformer.
    label : str, optional
        Its name in the results.
    encoding : str, optional
        The encoding of its input. Only `pca` and a user's transformer accept one.
    **params
        Parameters of the transformer.

    Returns
    -------
    Step
        A `preprocess` argument, or an item of one.

    Examples
    --------
    ``step("select", k=3)``
    """
    base = resolve_component(source, STEPS, _create_user_step, "preprocessing step")
    if encoding and (base.builtin_name not in (None, "pca") or encoding not in ENCODINGS):
        raise DatagenError(
            f"encoding='{truncate_text(encoding)}' is invalid for {base.name}; only pca and your own "
            f"transformer take an encoding, one of {', '.join(ENCODINGS)}"
        )
    return replace(base, name=label or base.name, input_kind=encoding or base.input_kind).with_params(
        **params
    )


def chain(steps: Any = None) -> Chain:
    """Return a sequence of preprocessing steps.

    Parameters
    ----------
    steps : str, step, transformer or list, optional
        Text such as "scale;pca", one step or several. None and "none" are the empty chain.

    Returns
    -------
    Chain
        A `preprocess` argument.

    Examples
    --------
    ``chain(["scale", step("pca", n_components=3)])``
    """
    if isinstance(steps, Chain):
        return steps
    if isinstance(steps, str):
        items: Iterable[Any] = literals.split_list(steps)
    else:
        items = steps if isinstance(steps, list | tuple) else () if steps is None else (steps,)
    return Chain(tuple(step(item) for item in items if not (isinstance(item, str) and item == "none")))


def _create_user_step(source: Any) -> Step:
    estimator = load_user_estimator(source)
    transformer = estimator.factory if estimator.instance is None else estimator.instance
    if not (hasattr(transformer, "transform") or hasattr(transformer, "fit_resample")):
        raise DatagenError(
            f"{estimator.name} is not a preprocessing step: it needs transform, or fit_resample"
        )
    factories, reference = dict.fromkeys(ALL_TASKS, estimator.factory), estimator.reference
    return Step(estimator.name, "", factories, source=reference, is_object=reference is None)
