"""Helpers that create specs for tests."""

import pytest
from hypothesis import strategies as st

import datagen


def format_dataset(*elements, rows=1000, **attrs):
    """Return a spec's XML text with one element per line, starting at line 2."""
    extra = "".join(f' {name}="{value}"' for name, value in attrs.items())
    return "\n".join([f'<dataset rows="{rows}"{extra}>', *elements, "</dataset>"])


def load_dataset(*elements, **attrs):
    return datagen.load(format_dataset(*elements, **attrs))


def sample_dataset(*elements, **attrs):
    return load_dataset(*elements, **attrs).sample()


def get_error_message(*elements, **attrs):
    with pytest.raises(datagen.DatagenError) as error_info:
        sample_dataset(*elements, **attrs)
    return str(error_info.value)


_LEAVES = [
    'type="normal" mean="{p}" stddev="2"',
    'type="normal" mean="{p}" min="{p} - 1" max="{p} + 2"',
    'type="uniform" min="-2" max="3"',
    'type="integer" min="0" max="9"',
    'type="lognormal" sigma=".5"',
    'type="gamma" shape="2.5" scale="1 + abs({p})"',
    'type="gamma" shape="1 + sigmoid({p})"',
    'type="weibull" shape="1 + sigmoid({p})"',
    'type="pareto" shape="6"',
    'type="exponential" max="3"',
    'type="poisson" mean="3"',
    'type="poisson" mean="1 + 9 * sigmoid({p})"',
    'type="beta" alpha="2" beta="3"',
    'type="student" df="6"',
    'type="binomial" trials="20" p="sigmoid({p})"',
    'type="zipf" exponent="6"',
    'type="empirical" quantiles="0;0;1;5"',
    'type="constant" value="1.5"',
    'type="formula" expr="sin({p}) + abs({p}) ** (sigmoid({p}) / 2)"',
]


@st.composite
def _generators(draw, numeric, nominal, is_nominal, depth):
    """Draw an attgen's XML text, starting at its `type` attribute."""
    parent = draw(st.sampled_from([*numeric, "0.5", "(row / 100)"]))
    shape = draw(st.sampled_from(["leaf", "combi", "transition"])) if depth else "leaf"
    if shape == "leaf":
        labels = [
            'type="fixedprob" values="a;b;c" weights="1;2;1 + sigmoid({p})"',
            'type="fixedprob" values="a;b;c"',
        ]
        return draw(st.sampled_from(labels if is_nominal else _LEAVES)).format(p=parent) + "/>"
    children = [draw(_generators(numeric, nominal, is_nominal, depth - 1)) for _ in range(3)]
    if shape == "transition" and (nominal or numeric):
        by = f'parent="{nominal[-1]}"' if nominal else f'parent="{numeric[-1]}" cuts="0;1"'
        return f'type="transition" {by}>' + "".join(f"<attgen {child}" for child in children) + "</attgen>"
    weights = ("1", "${uniform(1, 2)}", f"sigmoid({parent})")
    pairs = zip(weights, children, strict=True)
    return 'type="combi">' + "".join(f'<attgen weight="{w}" {child}' for w, child in pairs) + "</attgen>"


@st.composite
def random_elements(draw):
    """Draw dependent columns x0, x1, ..., and optionally a concept, noise and missing values."""
    numeric, nominal = ["x0"], []
    elements = ['<attgen attname="x0" type="normal"/>']
    for number in range(1, draw(st.integers(2, 5))):
        is_nominal = draw(st.booleans())
        extra = "" if is_nominal else draw(st.sampled_from(["", "", 'decimals="1"']))
        body = draw(_generators(numeric, nominal, is_nominal, 2))
        if body.startswith('type="combi"') and draw(st.booleans()):
            extra += ' latent="x0"'
        elements.append(f'<attgen attname="x{number}" {extra} {body}')
        (nominal if is_nominal else numeric).append(f"x{number}")
    kind = draw(st.sampled_from([None, "tree", "rules", "linear", "neural", "rbf", "parity", "combi"]))
    if kind:
        outcome = draw(st.sampled_from(["", 'bayeserror=".2"', 'task="regression" r2=".8"']))
        inputs = ";".join(numeric + nominal)
        elements.append(f'<concept attname="y" type="{kind}" inputs="{inputs}" {outcome}/>')
    corruptions = [
        '<noise attributes="x0" stddev=".1" outliers=".1"/>',
        '<missing attributes="x1" rate=".2"/>',
    ]
    return elements + draw(st.lists(st.sampled_from(corruptions), unique=True))
