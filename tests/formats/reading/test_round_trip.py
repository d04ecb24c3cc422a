from xml.sax.saxutils import quoteattr

import pandas as pd
import pytest

import datagen

LABELS = ["None", "NA", "01", "1", "1.0", "?", "a,b", "it's", 'say "x"', "50%", "{b}", "é ü", "back\\\\slash"]
SPECIAL_CHARACTERS = f"""
<dataset name="d" rows="300" target="kind">
  <attgen attname="tiny x" type="normal" stddev="1e-9"/>
  <attgen attname="kind" type="fixedprob" values="1;0"/>
  <attgen attname="n" type="integer" min="0" max="3"/>
  <attgen attname="label, é" type="fixedprob" values={quoteattr(";".join(LABELS))}/>
  <attgen attname="unused" type="fixedprob" values="b;a;never" weights="1;1;0"/>
</dataset>
"""
UNLABELLED = '<dataset name="d" rows="20"><attgen attname="x" type="poisson" mean="1"/></dataset>'


@pytest.mark.parametrize("extension", ["arff", "csv", "parquet", "arff.gz", "csv.gz"])
@pytest.mark.parametrize("xml", [SPECIAL_CHARACTERS, UNLABELLED], ids=["awkward", "unlabelled"])
def test_a_built_file_round_trips_exactly(tmp_path, xml, extension):
    spec = datagen.load(xml.strip())
    expected, actual = spec.sample(), datagen.read(datagen.build(spec, tmp_path / f"d.{extension}"))
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    assert actual.attrs == expected.attrs
