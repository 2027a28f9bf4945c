"""`reproduce`."""

import os
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from ..plots import save_figure
from ..studies.csv_table import write_csv
from ..util.errors import BadInput
from ..util.messages import check_known, shown
from .claims.file import bundled_papers, read_paper
from .claims.judging import Judged, judge, ready_trainings, without_training
from .claims.learning import LEARNING
from .figures import FIGURES
from .folder import REPORT, Folder
from .marks import mark_published
from .report import report_page


class Reproduction(NamedTuple):
    report: Path
    files: list[Path]
    """Each figure's PDF, PNG and CSV."""
    claims: list[Judged]


def reproduce(
    paper: str, out: str | os.PathLike[str], *, learning: bool = False, progress: bool = False
) -> Reproduction:
    """Solve a paper's experiments afresh, draw its figures, and judge its claims.

    Parameters
    ----------
    paper
        "dang-shin" or "al-zami".
    out
        A folder for figure-N.pdf, figure-N.png and figure-N.csv, and for report.html, which holds them all.
        Only this paper's own unedited files are replaced there.
    learning
        Also train for Al Zami et al.'s Figures 8 to 14 and their claims. It needs the extras learn and zk, and
        Fashion-MNIST, and takes about seven minutes.
    progress
        Show a bar on standard error, if that is a terminal.
    """
    papers = bundled_papers()
    check_known("paper", paper, papers)
    if not isinstance(out, str | os.PathLike) or not os.fspath(out):
        raise BadInput(f"out: expected a folder's name, got {shown(out)}")

    read, report = read_paper(papers[paper]), Path(out, REPORT)
    read = read if learning else without_training(read)
    trainings = ready_trainings(read)
    if learning and not trainings:
        raise BadInput(f"{paper} has no figure or claim that needs training; leave out --learning")
    entries = [entry for entry in FIGURES[paper] if learning or read.experiments[entry.experiment].run != LEARNING]
    drawn = {entry: [Path(out, f"figure-{entry.number}.{kind}") for kind in ("pdf", "png", "csv")] for entry in entries}
    files, claims = [file for its in drawn.values() for file in its], []
    folder = Folder(Path(out), read, [file.name for file in files])
    bar = tqdm(total=len(entries) + len(read.claims), leave=False, disable=None if progress else True)
    # The report's draft comes first, so that a folder that cannot be written shows before any solving.
    with bar, folder.replacing(REPORT) as draft:
        draft.touch()
        for experiment, changes in trainings:
            experiment.trained(changes, progress=progress)
        bar.reset()
        for entry in entries:
            data, figure = entry.draw(read.experiments[entry.experiment])
            mark_published(figure, entry, read.claims)
            for file in drawn[entry]:
                with folder.replacing(file.name) as new:
                    if file.suffix == ".csv":
                        write_csv(data, new)
                    else:
                        save_figure(figure, new)
            bar.update()
        for claim in read.claims:
            claims.append(judge(read, claim))
            bar.update()
        draft.write_text(report_page(read, drawn, claims), encoding="utf-8")
    return Reproduction(report, files, claims)
