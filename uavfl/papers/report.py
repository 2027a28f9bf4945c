"""One HTML page that needs no other file: the figures, their data and assumptions, and the claims."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path

from ..util.version import VERSION
from .claims.file import BY_CONSTRUCTION, DEPENDS, NOT_REPRODUCIBLE, ONLY_EXTREME, PLACEHOLDER, REPRODUCED, Paper
from .claims.judging import NOT_CHECKED, Judged, tally
from .figures import PaperFigure

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 64em; margin: 2em auto;
       padding: 0 1em }
h2 { margin-top: 2.5em }
img { max-width: 100%; max-height: 44em }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .4em .6em; border-top: 1px solid #ddd }
td:nth-child(3):not(:last-child), td:nth-child(4) { white-space: nowrap }
td ul { margin: .2em 0; padding-left: 1.2em; color: #555; font-size: 90% }
li { margin: .3em 0 }
.reproduced { color: #00694c } .depends { color: #8a5a00 } .not { color: #a33b00 } .unchecked { color: #555 }
"""
_VERDICTS = {
    REPRODUCED: ("reproduced", "Our value agrees, and so does that of every likely reading that was tried."),
    BY_CONSTRUCTION: ("unchecked", "It agrees, but could not have come out otherwise, so it confirms nothing."),
    DEPENDS: ("depends", "Another choice of what the paper leaves open agrees where ours does not, or the reverse, "
              "or the two lie on either side of the published value."),
    ONLY_EXTREME: ("not", "Only a reading that was picked as an extreme reaches it or passes it."),
    NOT_REPRODUCIBLE: ("not", "No reading that was tried reaches it. A fitted reading is shown, but never counts."),
    NOT_CHECKED: ("unchecked", "It lies outside the model."),
}  # fmt: skip
_MEDIA = {".pdf": "application/pdf", ".png": "image/png", ".csv": "text/csv"}


def report_page(paper: Paper, figures: Mapping[PaperFigure, Sequence[Path]], claims: Sequence[Judged]) -> str:
    title = escape(paper.title)
    parts = [
        f'<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<title>{title}</title>',
        f'<meta name="viewport" content="width=device-width">\n<style>{_STYLE}</style>\n</head>\n<body>',
        f"<h1>{title}</h1>\n<p>Solved afresh by uavfl {VERSION}. {tally([it.verdict for it in claims])}.</p>",
        *_findings(paper, claims),
        f"<h2>Assumptions</h2>\n<p>{escape(paper.about)}</p>",
    ]
    others = list(claims)
    for entry, files in figures.items():
        caption, addresses = escape(entry.caption), {file.suffix: _embedded(file) for file in files}
        links = [
            f'<a download="{file.name}" href="{addresses[file.suffix]}">{file.name}</a>'
            for file in files
            if file.suffix != ".png"
        ]
        assumes = escape(paper.experiments[entry.experiment].assumes)
        first = next(it for it in figures if it.experiment == entry.experiment)
        its = [judged for judged in others if entry.stands_beside(judged.claim)]
        others = [judged for judged in others if judged not in its]
        parts += [
            f'<h2>Figure {entry.number}. {caption}</h2>\n<img alt="{caption}" src="{addresses[".png"]}">',
            f"<p><b>Assumptions.</b> {assumes if first is entry else f'As for Figure {first.number}.'}</p>",
            f"<p>{' · '.join(links)}</p>",
            *_table(its),
        ]
    return "\n".join([*parts, *["<h2>Other claims</h2>"] * bool(others), *_table(others), "</body>\n</html>\n"])


def _findings(paper: Paper, claims: Sequence[Judged]) -> Iterator[str]:
    """The file's sentences, with this run's values in them. One that needs a claim that did not run is left out."""
    ours = {judged.claim.name: judged.ours for judged in claims}
    yield "<h2>Findings</h2>\n<ul>"
    if changed := [judged.claim.name for judged in claims if judged.changes]:
        yield f'<li class="not">CHANGED since the findings were written: {escape(", ".join(changed))}</li>'
    for text in paper.findings:
        if set(PLACEHOLDER.findall(text)) <= set(ours):
            yield f"<li>{escape(PLACEHOLDER.sub(lambda name: ours[name[1]], text))}</li>"
    yield "</ul>\n<table>\n<tr><th>Verdict</th><th>Claims</th><th>Meaning</th></tr>"
    for verdict, (style, meaning) in _VERDICTS.items():
        count = sum(judged.verdict == verdict for judged in claims)
        yield f'<tr><th class="{style}">{verdict}</th><td>{count}</td><td>{meaning}</td></tr>'
    yield "</table>"


def files_in_report(page: bytes, paper: Paper) -> set[bytes]:
    """The contents of the files that a page holds, if it is a report on this paper."""
    if f"<h1>{escape(paper.title)}</h1>".encode() not in page or b"<p>Solved afresh by uavfl " not in page:
        return set()
    return {b64decode(text) for text in re.findall(rb';base64,([A-Za-z0-9+/]*=?=?)"', page) if len(text) % 4 == 0}


def _embedded(file: Path) -> str:
    return f"data:{_MEDIA[file.suffix]};base64,{b64encode(file.read_bytes()).decode()}"


def _table(claims: Sequence[Judged]) -> list[str]:
    rows = []
    for judged in claims:
        claim, notes = judged.claim, [*judged.grounds, *(f"CHANGED {change}" for change in judged.changes)]
        listed = "".join(f"<li>{escape(note)}</li>" for note in notes)
        rows.append(
            f"<tr><td>{escape(claim.place)}</td><td>{escape(claim.says)}{f'<ul>{listed}</ul>' * bool(notes)}</td>"
            f"<td>{escape(claim.published.text)}</td><td>{escape(judged.ours)}</td>"
            f'<td class="{_VERDICTS[judged.verdict][0]}">{judged.verdict}</td></tr>'
        )
    headings = "".join(f"<th>{name}</th>" for name in ("Place", "Claim", "Published", "Ours", "Verdict"))
    return [f"<table>\n<tr>{headings}</tr>", *rows, "</table>"] if rows else []
