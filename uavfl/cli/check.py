"""`uavfl check`"""

import click

from .options import backends_option, model_option
from .terminal import Exit, show


@click.command("check")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@backends_option
@model_option
@click.option("--learning", is_flag=True, help="Also train for the claims that need it. Takes about seven minutes.")
def command(paths: tuple[str, ...], backends: tuple[str, ...], model: type | None, learning: bool) -> Exit:
    """Recompute stored optima and the papers' claims.

    A PATH is a folder of scenario files with an expected.csv, that file itself, or one scenario that it lists; or a
    claims file, a folder of those, dang-shin or al-zami. Without a PATH, all that is bundled runs. With --backend,
    only the optima run. The exit status is 1 on a mismatch, and for a claim that is not reproducible and has no
    stored verdict.
    """
    from ..papers.checking import findings, summary

    found = []
    for finding in findings(paths, backends, learning=learning, progress=True, model=model):
        found.append(finding)
        text = f"{finding.outcome:<7}  {finding.subject:<22}  {finding.backend:<6}  {finding.detail}"
        show(f"\n{'':9}".join(line.rstrip() for line in text.splitlines()))
    show("\n".join(["", *summary(found)]))
    return Exit.FAILED if any(finding.outcome == "FAILED" for finding in found) else Exit.VALID
