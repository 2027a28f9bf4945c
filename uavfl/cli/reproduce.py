"""`uavfl reproduce`"""

import click

from ..util.text import table
from .terminal import Exit, show, solver_output_on_stderr, warn


@click.command("reproduce")
@click.argument("paper", metavar="dang-shin|al-zami")
@click.option("--out", metavar="FOLDER", required=True, help="For the figures, their data and report.html.")
@click.option("--learning", is_flag=True, help="Also train for al-zami's Figures 8 to 14. Takes about seven minutes.")
def command(paper: str, out: str, learning: bool) -> Exit:
    """Redraw a paper's figures, and judge its claims.

    Everything is solved afresh. The exit status is 1 if a value or a verdict differs from the stored one.
    """
    from ..papers.claims.judging import tally
    from ..papers.reproduction import reproduce

    with solver_output_on_stderr():
        report, files, claims = reproduce(paper, out, learning=learning, progress=True)
    rows = [(it.claim.place, it.claim.name, it.claim.published.text, it.ours, it.verdict) for it in claims]
    show(table([("Place", "Claim", "Published", "Ours", "Verdict"), *rows]))
    show(f"{tally([it.verdict for it in claims])}.")
    show(f"Wrote {len({file.stem for file in files})} figures as PDF, PNG and CSV. Open {report}")
    changes = [f"{judged.claim.name}: {change}" for judged in claims for change in judged.changes]
    for change in changes:
        warn(change)
    return Exit.FAILED if changes else Exit.VALID
