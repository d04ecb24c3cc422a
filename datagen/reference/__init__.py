"""The generator of the XSD and the reference pages. `python -m datagen.reference` rewrites them."""

from datagen.engine.elements import ROOT as DATASET
from datagen.experiments.runner.elements import ROOT as EXPERIMENT
from datagen.reference.database import format_database_page
from datagen.reference.language import format_element_page, format_functions_page, format_limits_page
from datagen.reference.learners import format_learners_page
from datagen.reference.metafeatures import format_metafeatures_page
from datagen.spec.xsd import generate_schema
from datagen.suites.elements import ROOT as SUITE


def generate_files() -> dict[str, str]:
    """Return the text of each generated file, by its path in the repository."""
    roots = [DATASET, EXPERIMENT, SUITE]
    pages = {
        **{root.tag: format_element_page(root, roots) for root in roots},
        "functions": format_functions_page(),
        "limits": format_limits_page(),
        "learners": format_learners_page(),
        "database": format_database_page(),
        "meta-features": format_metafeatures_page(),
    }
    return {
        "schemas/datagen.xsd": generate_schema(roots),
        **{f"docs/reference/{name}.md": text for name, text in pages.items()},
    }
