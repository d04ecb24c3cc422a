import pytest

import datagen
from tests.specs import format_dataset, get_error_message

TEXT = format_dataset('<attgen attname="é" type="fixedprob" values="ü;名"/>', rows=20)


@pytest.mark.parametrize("prolog", ["", "\ufeff", '\ufeff<?xml version="1.0" encoding="UTF-8"?>\n'])
def test_byte_order_mark_and_crlf_are_accepted(tmp_path, prolog):
    file_text = (prolog + TEXT).replace("\n", "\r\n")
    (tmp_path / "a.xml").write_bytes(file_text.encode())
    spec = datagen.load(tmp_path / "a.xml")
    assert spec.sample().equals(datagen.load(TEXT).sample())
    assert spec.text == file_text.removeprefix("\ufeff")


LATIN_TEXT = TEXT.replace("名", "ß")


def encode_with_declaration(text, encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>\n{text}'.encode(encoding)


@pytest.mark.parametrize(
    "content",
    [
        *(
            encode_with_declaration(LATIN_TEXT, name)
            for name in ("UTF-16", "UTF-16BE", "ISO-8859-1", "cp1252")
        ),
        LATIN_TEXT.encode("utf-16"),
    ],
)
def test_a_declared_encoding_is_read_and_the_stored_text_is_valid_utf8(tmp_path, content):
    expected = datagen.load(LATIN_TEXT).sample()
    (tmp_path / "a.xml").write_bytes(content)
    spec = datagen.load(tmp_path / "a.xml")
    assert spec.sample().equals(expected)
    (tmp_path / "b.xml").write_bytes(spec.text.encode())
    assert datagen.load(tmp_path / "b.xml").sample().equals(expected)


@pytest.mark.parametrize("encoding", ["UTF-16", "ISO-8859-1"])
@pytest.mark.parametrize(
    ("text", "line_number"),
    [
        ("<dataset>\n<!-- é -->\n<oops/></dataset>", 4),
        ("\n<!DOCTYPE dataset>\n<dataset/>", 3),
        ("<a>\n</b>", 3),
    ],
)
def test_error_lines_do_not_depend_on_the_encoding(tmp_path, encoding, text, line_number):
    (tmp_path / "a.xml").write_bytes(encode_with_declaration(text, encoding))
    with pytest.raises(datagen.DatagenError, match=f"a.xml:{line_number}: "):
        datagen.load(tmp_path / "a.xml")


def test_an_undeclared_encoding_is_refused_at_its_line(tmp_path):
    (tmp_path / "a.xml").write_bytes(LATIN_TEXT.encode("cp1252"))
    with pytest.raises(datagen.DatagenError, match=r"a\.xml:2: .*declare its encoding"):
        datagen.load(tmp_path / "a.xml")


def test_an_editors_schema_hint_is_accepted():
    hint = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="datagen.xsd"'
    assert datagen.load(TEXT.replace("<dataset", f"<dataset {hint}")).rows == 20


def test_entities_are_never_resolved(tmp_path):
    (tmp_path / "secret").write_text("classified")
    doctype = f'<!DOCTYPE dataset [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    with pytest.raises(datagen.DatagenError, match="DOCTYPE") as caught:
        datagen.load(doctype + format_dataset('<attgen type="normal"/>&e;'))
    assert "classified" not in str(caught.value)


@pytest.mark.parametrize(
    ("element", "expected_message"),
    [
        ('<attgen type="formula" expr="row < 3"/>', "&lt;"),
        ('<attgen type="uniform" stddev="1"/>', 'does not take stddev="1"'),
        ('<attgen type="normal" stdev="1"/>', "did you mean 'stddev'"),
        ('<attgen type="normal" mean="NaN"/>', "finite number"),
        ('<attgen type="normal" mean="1,5"/>', "with a point"),
        ('<attgen type="constant" value="1,5"/>', "with a point"),
        ('<attgen type="Normal"/>', "did you mean 'normal'"),
        ('<attgen type="gamma"/>', "needs shape"),
        ("<attgen/>", "needs type"),
        ('<atgen type="normal"/>', "did you mean 'attgen'"),
        ('<attgen type="normal">5</attgen>', "stray text"),
        ('<attgen type="normal"><attgen type="normal"/></attgen>', "cannot hold"),
        ('<attgen type="normal" hidden="maybe"/>', "true or false"),
        ('<attgen type="fixedprob" values="a;b" probabilities=".7;.7"/>', "1.4"),
        ('<attgen type="fixedprob" values="a;b" probabilities="1"/>', "1 numbers for 2 values"),
        ('<attgen type="fixedprob" values="a;a"/>', "twice"),
        ('<attgen type="fixedprob" values="a;b;"/>', "remove the last ;"),
        ('<attgen type="fixedprob" values="a;b" decimals="1"/>', "nominal"),
        ('<attgen type="normal" min="2" max="1"/>', "no probability"),
        ('<attgen type="uniform" min=".1" max=".4" decimals="0"/>', "no probability"),
        ('<attgen type="integer" min="0" max="2.5"/>', "an integer"),
        ('<attgen type="scipy" dist="skewnrom"/>', "skewnorm"),
        ('<attgen type="scipy" dist="gamma" args="-1"/>', "not valid"),
        (
            '<attgen type="combi"><attgen type="normal"/><attgen type="constant" value="a"/></attgen>',
            "sibling",
        ),
        (
            '<attgen type="combi"><attgen type="normal" probability="1"/><attgen type="normal"/></attgen>',
            "needs probability",
        ),
        ('<attgen type="combi" min="1"><attgen type="constant" value="0"/></attgen>', "outside min and max"),
        ('<attgen type="combi"><attgen type="normal" when="a"/></attgen>', "is not valid inside"),
        ('<attgen type="transition" parent="c"><attgen type="normal"/></attgen>', "2 values"),
        (
            '<attgen type="transition" parent="c"><attgen type="normal" when="A"/></attgen>',
            "no child takes B",
        ),
        ('<attgen type="discretize" parent="c" cuts="1"/>', "numeric"),
        ('<attgen attname="c" type="normal"/>', "used twice"),
        (
            '<attgen attname="a" type="normal" mean="b"/><attgen attname="b" type="normal" mean="a"/>',
            "a -> b -> a",
        ),
    ],
)
def test_error_has_line_value_and_fix(element, expected_message):
    message = get_error_message('<attgen attname="c" type="fixedprob" values="A;B"/>', element)
    assert message.startswith("<text>:3: ")
    assert expected_message in message
    assert "\n" not in message


def test_all_errors_are_reported_together_without_cascading():
    message = get_error_message(
        '<attgen attname="a" type="normal" stdev="1"/>',
        '<attgen attname="b" type="normal" mean="${nothing}"/>',
        '<attgen attname="c" type="normal" mean="b"/>',
        '<attgen attname="d" type="fixedprob" values="x;y" probs=".1;.1"/>',
        '<attgen attname="e" type="normal" mean="nobody"/>',
        '<noise attributes="b" stddev="1"/>',
        '<missing attributes="a" rate="2"/>',
        '<concept type="tree" relevant="5"/>',
        name="../up",
    )
    assert [line.split(":")[1] for line in message.splitlines()] == ["1", "2", "3", "5", "6", "8"]
