import subprocess
import sys

import numpy as np
import pytest
from pgmpy.readwrite import BIFReader, XMLBIFReader

import datagen
from datagen.engine.exporting import export
from datagen.errors import DatagenError

NETWORKS = (
    *("aima-alarm.xml", "dog-problem.xml", "weka-iris.xml", "alarm.bif", "andes.bif", "asia.bif"),
    *("cancer.bif", "child.bif", "earthquake.bif", "insurance.bif", "link.bif", "munin1.bif"),
    *("pigs.bif", "survey.bif"),
)
BIF = """network lawn {
}
variable rain {
  type discrete [ 2 ] { 1, 0 };
}
variable grass {
  type discrete [ 3 ] { dry, damp, wet };
}
probability ( rain ) {
  table 0.2, 0.8;
}
probability ( grass | rain ) {
  (0) 0.7, 0.2, 0.1;
  (1) 0.0, 0.4, 0.6;
}
"""
XMLBIF = """<BIF VERSION="0.3"><NETWORK><NAME>lawn</NAME>
<VARIABLE><NAME> rain </NAME><OUTCOME>1</OUTCOME><OUTCOME>0</OUTCOME></VARIABLE>
<VARIABLE><NAME>grass</NAME><OUTCOME>dry</OUTCOME><OUTCOME>damp</OUTCOME><OUTCOME>wet</OUTCOME></VARIABLE>
<DEFINITION><FOR>rain</FOR><TABLE>.2 .8</TABLE></DEFINITION>
<DEFINITION><FOR>grass</FOR><GIVEN>rain</GIVEN><TABLE>0 .4 .6 .7 .2 .1</TABLE></DEFINITION>
</NETWORK></BIF>"""
JAVABAYES = """// A comment; with { brackets }
network "lawn" { property "credal-set constant-density-bounded 1.1" ; }
variable "rain" { type discrete[2] { "1" "0" }; property "position = (1, 2)" ; }
variable "grass" { /* three */ type discrete[3] {
  "dry" "damp" "wet" }; property url = http://example.org ; }
probability ( "rain" ) { table 0.2 0.8 ; }
probability ( "grass" "rain" ) { table 0 0.7 0.4 0.2 0.6 0.1 ; }"""


def load_network_file(path):
    return datagen.load(f'<dataset><bayesnet file="{path}"/></dataset>')


@pytest.fixture
def network_loader(tmp_path):
    def load_network(text):
        (tmp_path / "net.bif").write_bytes(text.encode())
        (tmp_path / "spec.xml").write_text('<dataset>\n<bayesnet file="net.bif"/></dataset>')
        return datagen.load(tmp_path / "spec.xml")

    return load_network


@pytest.fixture(scope="module", autouse=True)
def cached_grammars():
    """Build pgmpy's grammars once; its reader otherwise spends half a second on them per file."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("get_variable_grammar", "get_probability_grammar"):
            grammar = getattr(BIFReader, name)(None)
            patch.setattr(BIFReader, name, lambda self, grammar=grammar: grammar)
        yield


@pytest.fixture
def pyagrum():
    return pytest.importorskip("pyagrum")


def read_with_pgmpy(path):
    return (BIFReader if path.suffix == ".bif" else XMLBIFReader)(str(path)).get_model()


def compute_exact_marginal(model, name):
    """Return the marginal from pgmpy's tables, contracted over the ancestors; None if that is slow."""
    ancestral = model.get_ancestors([name])
    if len(ancestral) > 26:
        return None
    axes = {node: axis for axis, node in enumerate(ancestral)}
    factors = (model.get_cpds(node) for node in ancestral)
    operands = [
        operand for cpd in factors for operand in (cpd.values, [axes[node] for node in cpd.variables])
    ]
    return np.einsum(*operands, [axes[name]], optimize=("greedy", 2**22))


@pytest.mark.slow
@pytest.mark.parametrize("file", NETWORKS)
def test_sampled_marginals_agree_with_exact_inference(shared, file):
    path, row_count = shared / "data/networks" / file, 30_000
    spec, model = load_network_file(path), read_with_pgmpy(path)
    columns = spec.sample_table(row_count).columns
    assert [column.name for column in columns] == list(model.nodes)
    assert {
        (parent, name) for name, attribute in spec.model.graph.items() for parent in attribute.parents
    } == set(model.edges)
    compared_count = 0
    for column in columns[:: len(columns) // 40 + 1]:
        assert list(column.labels) == model.get_cpds(column.name).state_names[column.name]
        if (exact := compute_exact_marginal(model, column.name)) is not None:
            frequencies = np.bincount(column.values, minlength=len(exact)) / row_count
            assert (
                abs(frequencies - exact)
                <= 4.5 * np.sqrt(abs(exact * (1 - exact)) / row_count) + 2 / row_count
            ).all()
            compared_count += 1
    assert compared_count >= min(len(columns), 15)


@pytest.mark.parametrize(
    "text",
    [
        BIF,
        XMLBIF,
        JAVABAYES.replace("url = http://example.org", 'url = "http://example.org"'),
        JAVABAYES,
        "\ufeff" + BIF.replace("\n", "\r\n"),
        BIF.replace("\n", " \n\n").replace(" ", "\t"),
        BIF.replace("\n", ""),
        BIF.replace("(0)", "default"),
        BIF.replace("0.7, 0.2, 0.1", "7e-1 2E-1 .1"),
    ],
)
def test_each_syntax_variant_gives_the_same_network(network_loader, text):
    rain, grass = network_loader(text).expanded_root.children
    assert (rain.attrs["values"], rain.attrs["probabilities"]) == ("1;0", "0.2;0.8")
    assert (grass.attrs["values"], grass.attrs["parent"]) == ("dry;damp;wet", "rain")
    assert [row.attrs["probabilities"] for row in grass.children] == ["0;0.4;0.6", "0.7;0.2;0.1"]


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (BIF, "  (0) 0.7, 0.2, 0.1;\n", "", r"net.bif:12: variable 'grass': the row \(0\) is missing"),
        (BIF, "(0)", "(1) 1, 0, 0; (0)", r"'grass': the row \(1\) is given twice"),
        (BIF, "(0)", "(2)", "'grass': its parent rain has no state '2'"),
        (BIF, "(0)", "(0, 1)", "'grass': .* 2 states for 1 parents"),
        (BIF, "0.7, 0.2, 0.1", "0.7, 0.7, 0", "'grass': .* sum to 1.4"),
        (BIF, "0.7, 0.2, 0.1", "0.7, 0.3", "'grass': .* 2 numbers for 3 states"),
        (BIF, "0.7, 0.2, 0.1", "0.9, 0.2, -0.1", "'grass': .* '-0.1'"),
        (BIF, "0.7, 0.2, 0.1", "0.7, 0.3, nan", "'grass': cannot read"),
        (BIF, "0.1;", "0.1", "'grass': cannot read"),
        (BIF, "| rain", "| Rain", "'grass': 'Rain' is not declared; did you mean 'rain'"),
        (BIF, "| rain", "| rain, rain", "'grass': a parent is listed twice"),
        (BIF, "[ 3 ]", "[ 4 ]", "'grass': it lists 3 states, not 4"),
        (BIF, "damp, wet", "wet, wet", "'grass': 'wet' is listed twice"),
        (BIF, "discrete [ 3 ]", "continuous", "net.bif:6: cannot read 'variable grass'"),
        (BIF, "0.6;\n}", "0.", r"cannot read 'probability \( grass"),
        (BIF, "variable grass", "variable rain", "'rain': it is declared twice"),
        (BIF, "grass | rain", "rain", "'rain': it has two tables"),
        (BIF, "probability ( rain ) {\n  table 0.2, 0.8;\n}", "", "'rain' has no probabilities"),
        (BIF, "( rain ) {\n  table", "( rain | grass ) { default", "cycle: (rain|grass) -> "),
        (BIF, BIF, "", "spec.xml:2: .*declares no variable"),
        (BIF, BIF, "a,b\n1,2\n", "net.bif:1: cannot read"),
        (XMLBIF, " .2 .1<", "<", "'grass': its table has 4 numbers; it needs 6"),
        (XMLBIF, ".2 .8", "0,2 0,8", "'rain': .*'0,2'"),
        (XMLBIF, "<TABLE>.2 .8</TABLE>", "", "'rain': its table is missing"),
        (XMLBIF, "<VARIABLE><NAME>grass", '<VARIABLE TYPE="utility"><NAME>grass', "'grass' has TYPE"),
        (XMLBIF, "</BIF>", "", "net.bif:6: not well-formed"),
        (XMLBIF, XMLBIF, "<dataset/>", "not XMLBIF"),
    ],
    ids=lambda value: "" if len(value) > 100 else None,
)
def test_error_in_a_malformed_file_names_the_variable(network_loader, text, old, new, message):
    assert old in text
    with pytest.raises(DatagenError, match=message):
        network_loader(text.replace(old, new))


def test_a_missing_file():
    with pytest.raises(DatagenError, match=r"<text>:1: .*cannot read nowhere.bif"):
        load_network_file("nowhere.bif")


def test_the_expanded_spec_needs_neither_the_file_nor_pgmpy(network_loader, tmp_path):
    spec = network_loader(BIF)
    (tmp_path / "net.bif").unlink()
    assert datagen.load(spec.expanded).sample().equals(spec.sample())
    script = "import sys, datagen; datagen.build(*sys.argv[1:])"
    script += "; assert not {'pgmpy', 'scipy.stats'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", script, spec.expanded, tmp_path / "out.csv"], check=True)


@pytest.mark.parametrize("file", ["alarm.bif", "child.bif", "weka-iris.xml"])
@pytest.mark.parametrize("suffix", [".bif", ".bifxml"])
def test_pgmpy_and_pyagrum_load_an_exported_network(pyagrum, shared, tmp_path, file, suffix):
    source, output = shared / "data/networks" / file, tmp_path / f"out{suffix}"
    renamed = export(load_network_file(source), output)
    original, exported, pyagrum_network = (
        read_with_pgmpy(source),
        read_with_pgmpy(output),
        pyagrum.loadBN(str(output)),
    )
    assert bool(renamed) == (suffix == ".bif" and file != "alarm.bif")
    for cpd in original.get_cpds():
        assert exported.get_cpds(cpd.variable).variables == cpd.variables
        assert exported.get_cpds(cpd.variable).values == pytest.approx(cpd.values, abs=1e-6)
        assert pyagrum_network.cpt(cpd.variable).reorganize(cpd.variables[::-1]).toarray() == pytest.approx(
            cpd.values, abs=1e-6
        )
        assert renamed or exported.get_cpds(cpd.variable).state_names == cpd.state_names


def test_any_nominal_attgen_exports_as_its_table(pyagrum, cli, tmp_path):
    (tmp_path / "spec.xml").write_text("""<dataset name="my variable">
      <attgen attname="A" type="fixedprob" values="&lt;5;lt_5;1.5;table" hidden="true"/>
      <attgen attname="a" type="formula" expr="A in ('1.5', 'table')" values="0;1"/>
      <attgen attname="two words" type="combi" values="é;è">
        <attgen probability=".5" type="constant" value="è"/>
        <attgen probability=".5" type="fixedprob" weights="1 + 2 * (a == '1');1"/>
      </attgen>
    </dataset>""")
    result = cli("export", "spec.xml", "-o", "out.bif")
    assert result.status == 0
    assert "label '<5' of 'A' is written as lt_5_2" in result.err
    model = read_with_pgmpy(tmp_path / "out.bif")
    assert model.get_cpds("two_words").values.tolist() == [[0.25, 0.375], [0.75, 0.625]]
    assert model.get_cpds("a").values.tolist() == [[1, 1, 0, 0], [0, 0, 1, 1]]
    assert pyagrum.loadBN("out.bif").sizeArcs() == 2


def test_a_random_network_round_trips(pyagrum, tmp_path):
    spec = datagen.load('<dataset><bayesnet attributes="12" edges="20" numeric="0" strength="1"/></dataset>')
    export(spec, tmp_path / "out.bif")
    assert load_network_file(tmp_path / "out.bif").sample().equals(spec.sample())
    assert pyagrum.loadBN(str(tmp_path / "out.bif")).sizeArcs() == 20


@pytest.mark.parametrize(
    ("content", "output", "message"),
    [
        ('<attgen attname="a" type="normal"/>', "out.bif", "spec.xml:1: attribute 'a' is numeric"),
        ('<attgen type="fixedprob" values="a;b" weights="1;row"/>', "out.bif", "depends on row"),
        ('<attgen type="constant" value="a"/>', "out.bif", "has one label"),
        ('<attgen type="fixedprob" values="a;b"/>', "out.csv", "end the name with .bif"),
        ('<attgen type="fixedprob" values="a;b"/>', "spec.xml", "overwrite the spec"),
    ],
)
def test_invalid_exports_are_rejected(cli, tmp_path, content, output, message):
    (tmp_path / "spec.xml").write_text(f"<dataset>{content}</dataset>")
    result = cli("export", "spec.xml", "-o", output)
    assert result.status == 2
    assert message in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["spec.xml"]


def test_an_export_does_not_overwrite_the_network_that_it_was_read_from(tmp_path):
    text = "// mine\nvariable a { type discrete [2] {p, q}; }\nprobability (a) { table .5, .5; }"
    (tmp_path / "own.bif").write_text(text)
    spec = tmp_path / "spec.xml"
    spec.write_text('<dataset><param name="net" value="x"/><bayesnet file="${net}.bif"/></dataset>')
    with pytest.raises(datagen.DatagenError, match="the network that the spec reads"):
        export(datagen.load(spec, params={"net": "own"}), tmp_path / "own.bif")
    assert (tmp_path / "own.bif").read_text() == text


@pytest.mark.parametrize("encoding", ["UTF-16", "ISO-8859-1"])
def test_xmlbif_is_read_in_its_declared_encoding(tmp_path, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>\n' + XMLBIF.replace("damp", "mouillé")
    (tmp_path / "net.xml").write_bytes(text.encode(encoding))
    assert list(load_network_file(tmp_path / "net.xml").sample()["grass"].cat.categories) == [
        "dry",
        "mouillé",
        "wet",
    ]


def test_an_xmlbif_error_names_the_line_of_its_definition(network_loader):
    with pytest.raises(DatagenError, match=r"net\.bif:4: variable 'rain'"):
        network_loader(XMLBIF.replace(".2 .8", ".2"))
