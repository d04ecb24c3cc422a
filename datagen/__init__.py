"""Synthetic datasets with known ground truth, from a short XML spec."""

from typing import TYPE_CHECKING

from datagen.lazy import create_lazy_getattr

if TYPE_CHECKING:
    from datagen.advice import recommend as recommend
    from datagen.advice import search as search
    from datagen.api import db as db
    from datagen.api.checking import check as check
    from datagen.api.describing import describe as describe
    from datagen.api.examples import examples as examples
    from datagen.api.schema import schema as schema
    from datagen.api.specs import build as build
    from datagen.api.specs import expand as expand
    from datagen.api.specs import export as export
    from datagen.api.specs import load as load
    from datagen.attgens.families.base import ContinuousDistribution as ContinuousDistribution
    from datagen.attgens.families.base import DiscreteDistribution as DiscreteDistribution
    from datagen.attgens.families.base import declare_parameter as declare_parameter
    from datagen.coverage import cover as cover
    from datagen.errors import DatagenError as DatagenError
    from datagen.expdb import open_database as open_database
    from datagen.experiments import run as run
    from datagen.fitting import fit as fit
    from datagen.formats.reading import read as read
    from datagen.models.concepts.custom import Concept as Concept
    from datagen.plugins import load_plugin as load_plugin
    from datagen.plugins import register_concept as register_concept
    from datagen.plugins import register_distribution as register_distribution
    from datagen.plugins import register_function as register_function
    from datagen.plugins import register_metafeature as register_metafeature
    from datagen.plugins import register_metric as register_metric
    from datagen.reports import report as report
    from datagen.reports.studies import plot as plot
    from datagen.reports.tables import format_table as format_table
    from datagen.spec.building import E as E
    from datagen.studies import study as study
    from datagen.verification import verify as verify

__version__ = "0.1.0"

# Imported on first use, so that a command imports only the modules that it needs.
_MODULE_BY_NAME = {
    "DatagenError": "errors",
    "examples": "api.examples",
    "load": "api.specs",
    "check": "api.checking",
    "build": "api.specs",
    "expand": "api.specs",
    "export": "api.specs",
    "verify": "verification",
    "read": "formats.reading",
    "describe": "api.describing",
    "run": "experiments",
    "db": "api",
    "open_database": "expdb",
    "cover": "coverage",
    "fit": "fitting",
    "study": "studies",
    "report": "reports",
    "plot": "reports.studies",
    "format_table": "reports.tables",
    "recommend": "advice",
    "search": "advice",
    "schema": "api.schema",
    "E": "spec.building",
    "load_plugin": "plugins",
    "register_function": "plugins",
    "register_distribution": "plugins",
    "register_concept": "plugins",
    "register_metafeature": "plugins",
    "register_metric": "plugins",
    "ContinuousDistribution": "attgens.families.base",
    "DiscreteDistribution": "attgens.families.base",
    "declare_parameter": "attgens.families.base",
    "Concept": "models.concepts.custom",
}
__all__ = list(_MODULE_BY_NAME)
__getattr__ = create_lazy_getattr(__name__, _MODULE_BY_NAME)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
