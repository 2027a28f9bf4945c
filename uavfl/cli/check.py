"""`uavfl check`"""

from collections import Counter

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
    only the optima run. The exit status is 1 on a mismatch.
    """
    from ..papers.checking import findings

    counts: Counter[str] = Counter()
    for finding in findings(paths, backends, learning=learning, progress=True, model=model):
        counts[finding.verdict] += 1
        text = f"{finding.verdict:<7}  {finding.subject:<22}  {finding.backend:<6}  {finding.detail}"
        show(f"\n{'':9}".join(line.rstrip() for line in text.splitlines()))
    show(f"{counts['ok']} passed, {counts['FAILED']} failed, {counts['skipped']} skipped")
    return Exit.FAILED if counts["FAILED"] else Exit.VALID
