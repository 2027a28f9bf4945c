"""Users' text stays text in LaTeX."""

import random
import re

import pytest

from uavfl.util.latex import escaped


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("max-cpu 5", "max-cpu 5"),
        ("a_b & 50%", r"a\_b \& 50\%"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("[1]\n\nb---c", "{[}1{]}  b-{}-{}-c"),
        ("Zoë, Łódź, η", r"Zo\"{e}, \L{}\'{o}d\'{z}, \ensuremath{\eta}"),
        ("田", "(U+7530)"),
        ('the "far" “field”', "the ``{}far''{} ``{}field''{}"),
    ],
)
def test_text_is_escaped(text, written):
    assert escaped(text) == written


def test_no_special_character_survives():
    draw = random.Random(0)
    for _ in range(300):
        text = "".join(draw.choices("\\{}$&#^_~%\n\x00 aé田\u0301", k=12))
        rest = re.sub(r"\\text(backslash|asciicircum|asciitilde)\{\}|\\'\{[ae]\}|\\[#$%&_{}]", "", escaped(text))
        assert re.fullmatch(r"[ a]*", re.sub(r"\(U\+[0-9A-F]{4}\)", "", rest))
