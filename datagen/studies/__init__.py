"""Statistical analyses of the experiment database. Each `datagen.study.NAME(...)` returns a DataFrame."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from datagen.errors import DatagenError, format_suggestion
from datagen.studies.comparison import compare
from datagen.studies.diagnosis import diagnose
from datagen.studies.effects import effect
from datagen.studies.learning_curves import curves
from datagen.studies.mining import mine
from datagen.studies.profiles import profile
from datagen.studies.regression import regress

__all__ = ["compare", "curves", "diagnose", "effect", "mine", "profile", "regress", "study"]


@dataclass(frozen=True)
class Studies:
    """The studies, as attributes, `study.compare(db=...)`, or by name, `study("compare", db=...)`."""

    effect = staticmethod(effect)
    regress = staticmethod(regress)
    compare = staticmethod(compare)
    mine = staticmethod(mine)
    diagnose = staticmethod(diagnose)
    curves = staticmethod(curves)
    profile = staticmethod(profile)

    def __call__(self, name: str, /, *arguments: Any, **options: Any) -> pd.DataFrame:
        names = [attribute for attribute in dir(self) if not attribute.startswith("_")]
        if name not in names:
            raise DatagenError(f"there is no study '{name}'; {format_suggestion(name, names)}")
        result: pd.DataFrame = getattr(self, name)(*arguments, **options)
        return result


study = Studies()
