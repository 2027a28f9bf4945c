"""Users' text in a LaTeX file."""

import re
import unicodedata

# Braces keep [ and * from joining a \\ before them, and stop the ligatures --, `` and ''.
_SIGNS = (
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}
    | {sign: f"{sign}{{}}" for sign in "`'"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': "''{}",
        "\N{EN DASH}": r"\textendash{}",
        "\N{EM DASH}": r"\textemdash{}",
        "\N{LEFT SINGLE QUOTATION MARK}": "`{}",
        "\N{RIGHT SINGLE QUOTATION MARK}": "'{}",
        "“": "``{}",
        "”": "''{}",
        "…": r"\dots{}",
        "†": r"\dag{}",
        "°": r"\ensuremath{^\circ}",
        "±": r"\ensuremath{\pm}",
        "·": r"\ensuremath{\cdot}",
        "\N{MULTIPLICATION SIGN}": r"\ensuremath{\times}",
        "\N{MINUS SIGN}": r"\ensuremath{-}",
        "≤": r"\ensuremath{\le}",
        "≥": r"\ensuremath{\ge}",
        "²": r"\ensuremath{^2}",
        "³": r"\ensuremath{^3}",
        "\N{MICRO SIGN}": r"\ensuremath{\mu}",
    }
    | {
        letter: f"\\{name}{{}}"
        for letter, name in zip("ßæÆœŒøØłŁ\u0131", "ss ae AE oe OE o O l L i".split(), strict=True)  # noqa: SIM905
    }
    | {
        letter: rf"\ensuremath{{\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}}}"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    }
    | {
        letter: rf"\ensuremath{{\{unicodedata.name(letter).split()[-1].title().replace('Lamda', 'Lambda')}}}"
        for letter in "ΓΔΘΛΞΠΣΦΨΩ"
    }
)
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)


def escaped(text: str) -> str:
    """ASCII that prints as this text, on one line, in text mode. It needs no package, and runs no command of the text.

    A character that LaTeX's standard fonts lack, such as a Chinese one, prints as its code point.
    """
    opened = re.sub(r'(?<![^\s(])"(?=\S)', "“", text)
    line = "".join(map(_letter, unicodedata.normalize("NFC", opened)))
    return line.replace("--", "-{}-").replace("--", "-{}-")


def printed_length(text: str) -> int:
    """In letters, where a code point counts in full."""
    return sum(len(written) if written.startswith("(U+") else 1 for written in map(_letter, text))


def _letter(letter: str) -> str:
    if letter in _SIGNS:
        return _SIGNS[letter]
    if not letter.isprintable():
        return " "
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if not (base.isascii() and (base.isalpha() or not marks) and all(mark in _ACCENTS for mark in marks)):
        return f"(U+{ord(letter):04X})"
    for mark in marks:
        base = f"\\{_ACCENTS[mark]}{{{base}}}"
    return base
