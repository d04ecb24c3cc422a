"""Export of an all-nominal model as a Bayesian network file: the only file output in this package."""

import math
import os
from pathlib import Path

import numpy as np

from datagen.attgens.graph import Attribute, Graph, collect_ancestors
from datagen.attgens.rows import ROW, ArrayKey, RowBatch, RowError
from datagen.engine.dataset import CompiledDataset
from datagen.engine.model import DatasetModel
from datagen.errors import DatagenError, Diagnostics, SourceLocation, truncate_text
from datagen.files import write_text
from datagen.models.bayesnet.variable import Variable
from datagen.models.bayesnet.writing import format_bif, format_xmlbif
from datagen.ownership import check_output
from datagen.spec import limits
from datagen.table import Array

_XML_SUFFIXES = (".xmlbif", ".bifxml", ".xml")


def export(spec: CompiledDataset, output: str | os.PathLike[str], force: bool = False) -> list[str]:
    """Write the model of `spec`, hidden attributes included, as a Bayesian network.

    Parameters
    ----------
    spec
        A loaded dataset spec with only nominal attributes, and no noise, missing values or drift.
    output
        The path. Its suffix selects BIF (`.bif`) or XMLBIF (`.xmlbif`, `.bifxml`, `.xml`).
    force
        Whether an input file or a database may be overwritten.

    Returns
    -------
    list of str
        A message for each name or label that was renamed because BIF cannot represent it.

    Examples
    --------
    >>> export(datagen.load("specs/network.xml"), "network.bif")  # doctest: +SKIP
    []
    """
    path = Path(output)
    if path.suffix.lower() not in (".bif", *_XML_SUFFIXES):
        raise DatagenError("end the name with .bif, or for XMLBIF with .xmlbif", SourceLocation(str(path)))
    check_output(path, inputs=spec.input_files, force=force)
    variables = _create_variables(spec.model)
    is_xml = path.suffix.lower() in _XML_SUFFIXES
    text, renamed = (format_xmlbif(spec.name, variables), []) if is_xml else format_bif(spec.name, variables)
    write_text(path, text)
    return renamed


def _create_variables(model: DatasetModel) -> list[Variable]:
    diagnostics = Diagnostics()
    output_attributes = {output.name: output.clean for output in model.outputs}
    attributes = output_attributes | {
        attribute.name: attribute for attribute in collect_ancestors(model.graph, output_attributes)
    }
    for output in model.outputs:
        for step in (output.noisy, *output.masks):
            if step is not output.clean:
                message = f"a network file cannot hold <{step.node.tag}>; remove it to export the clean model"
                diagnostics.add(message, step.node.location)
    for attribute in attributes.values():
        if attribute.labels is None or attribute.uses_row:
            cause = "is numeric" if attribute.labels is None else "depends on row"
            message = (
                f"attribute '{truncate_text(attribute.name)}' {cause}; "
                "a network file holds only fixed nominal ones"
            )
            diagnostics.add(message, attribute.node.location)
        elif len(attribute.labels) == 1:
            message = (
                f"attribute '{truncate_text(attribute.name)}' has one label, which some readers reject; "
                "declare two"
            )
            diagnostics.add(message, attribute.node.location)
    diagnostics.raise_if_any()
    return [_create_variable(attribute, model.graph) for attribute in attributes.values()]


def _create_variable(attribute: Attribute, graph: Graph) -> Variable:
    labels = attribute.labels or ()
    shape = [len(graph[parent].labels or ()) for parent in attribute.parents]
    size = math.prod(shape)
    limits.TABLE_CELLS.check(min(size * len(labels), 10**18), attribute.node.location)
    codes = np.unravel_index(np.arange(size), shape) if shape else ()
    arrays: dict[ArrayKey, Array] = {ROW: np.arange(size), **dict(zip(attribute.parents, codes, strict=True))}
    rows = RowBatch(size, arrays.__getitem__)
    try:
        with np.errstate(all="ignore"):
            log_probabilities = [
                attribute.generator.log_probability(np.full(size, code), rows) for code in range(len(labels))
            ]
    except RowError as error:
        raise attribute.node.create_error(
            f"attribute '{truncate_text(attribute.name)}' must be defined for every combination of "
            f"its parents' labels; in its table, {error.diagnostics[0].message}"
        ) from None
    # Round off the error of exp(log(p)), which would write .3 as .30000000000000004.
    table = np.array(
        [
            [float(f"{probability:.12g}") for probability in row]
            for row in np.exp(log_probabilities).T.tolist()
        ]
    )
    return Variable(attribute.name, labels, attribute.parents, table)
