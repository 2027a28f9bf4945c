"""Numbers as spreadsheets of any country write them: 1234.5, 1234,5, 1,234.5, 1.234,5 and 1 234,5."""

import re
from collections.abc import Iterable

from .errors import BadInput

# The digits and marks at the start of a cell. An exponent or a unit may follow.
_DIGITS = re.compile(r"([+\-−–]?)((?:[0-9.,]|[\s'\u2019](?=[0-9]))+)")
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
# Few files need the rest, so `re` compiles them on first use.
_GROUPED = r"([1-9][0-9]{0,2}([.,\s'\u2019])[0-9]{3}(?:\2[0-9]{3})*)(?:(?!\2)[.,]([0-9]*))?"
# A line that starts with a number whose one mark can only be a decimal mark.
_SHOWING = {mark: rf"(?m)^[+\-−–]?(?!{_EITHER_WAY.pattern}(?![0-9]))[0-9]*[{mark}][0-9]+(?![0-9.,])" for mark in ".,"}
_NUMBER = r"([0-9]+(?:[.,][0-9]+)?)"
_ANGLE = (
    rf"([NSEW]?) ?([+\-−–]?){_NUMBER}(?: ?(?:[°º]|DEG(?:REES)?))?"
    rf"(?:[ :]?(?<![0-9]){_NUMBER} ?['\u2032\u2019]?"  # Minutes
    rf"(?:[ :]?(?<![0-9]){_NUMBER} ?(?:[\"\u2033\u201d]|'')?)?)? ?([NSEW]?)"  # Seconds
)


def read_degrees(text: str, hemispheres: str) -> float | None:
    """From 52.24, 52,24, 52.24° N or 52°14'24"N. None if it is no angle, or names another hemisphere."""
    match = re.fullmatch(_ANGLE, " ".join(text.upper().split()))
    if match is None:
        return None
    before, sign, *numbers, after = match.groups()
    parts, side = [float(number.replace(",", ".")) for number in numbers if number], before + after
    if any(part >= 60 for part in parts[1:]) or any(part % 1 for part in parts[:-1]):
        return None
    if side and (sign or len(side) > 1 or side not in hemispheres):
        return None
    degrees = float(sum(part / 60**i for i, part in enumerate(parts)))
    return -degrees if side in ("S", "W") or sign not in ("", "+") else degrees


def decimal_mark(cells: Iterable[str], has_semicolons: bool) -> str | None:
    """The mark that the cells use for decimals, or None if they mix both or leave it in doubt."""
    text = "\n".join(cells)
    shown = [mark for mark, showing in _SHOWING.items() if mark in text and re.search(showing, text)]
    if not shown and not has_semicolons:
        return "."
    return shown[0] if len(shown) == 1 else None


def with_decimal_point(cell: str, mark: str | None) -> str:
    """The cell with a decimal point and no thousands separators. `mark` settles cases such as 1,250."""
    match = _DIGITS.match(cell)
    if match is None:
        return cell
    sign, digits, rest = match[1], match[2], cell[match.end() :]
    if either_way := _EITHER_WAY.fullmatch(digits):
        if either_way[1] != mark and not re.match(r"[eE][+-]?[0-9]", rest):
            whole, fraction = digits.split(either_way[1])
            raise BadInput(
                f"{cell!r} is ambiguous, as {either_way[1]!r} could mark thousands or decimals; "
                f"write {sign}{whole}{fraction} or {sign}{whole}{either_way[1]}{fraction}0"
            )
    elif grouped := re.fullmatch(_GROUPED, digits):
        digits = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
    return sign + digits.replace(",", ".") + rest
