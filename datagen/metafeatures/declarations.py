"""The types that declare meta-features, and the sources that the declarations cite."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from datagen.metafeatures.context import FeatureContext
from datagen.table import Array


@dataclass(frozen=True)
class MeasureValues:
    """A value per attribute, pair, class or leaf; NaN where undefined. Without `names` they are numbered."""

    values: Array
    get_names: Callable[[], Iterable[str]] | None = None


@dataclass(frozen=True)
class Feature:
    """A meta-feature with one value per dataset."""

    name: str
    definition: str
    source: str
    compute: Callable[[FeatureContext], float]


@dataclass(frozen=True)
class Measure:
    """A meta-feature with many values per dataset. Each summary is a feature, such as `mean_skewness`."""

    name: str
    definition: str
    source: str
    compute: Callable[[FeatureContext], MeasureValues]


@dataclass(frozen=True)
class Group:
    name: str
    description: str
    members: tuple[Feature | Measure, ...]


STATLOG = "Michie, Spiegelhalter and Taylor 1994"
ENGELS = "Engels and Theusinger 1998"
LINDNER = "Lindner and Studer 1999"
KALOUSIS = "Kalousis and Hilario 2001"
CASTIELLO = "Castiello, Castellano and Fanelli 2005"
RIVOLLI = "Rivolli et al. 2018"
FEURER = "Feurer, Springenberg and Hutter 2014"
ALI = "Ali and Smith(-Miles) 2006"
SALAMA = "Salama, Hassanien and Revett 2013"
FILCHENKOV = "Filchenkov and Pendryak 2015"
PENG = "Peng, Flach, Brazdil and Soares 2002"
BENSUSAN = "Bensusan, Giraud-Carrier and Kennedy 2000"
BENSUSAN_GIRAUD_CARRIER = "Bensusan and Giraud-Carrier 2000"
HO_BASU = "Ho and Basu 2002"
LORENA = "Lorena et al. 2019"
VILALTA = "after Vilalta and Drissi 2002"
OPENML = "OpenML's evaluation engine"
DATAGEN = "datagen"
