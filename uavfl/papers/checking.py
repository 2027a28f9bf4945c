"""Checks against numbers from elsewhere. Each kind of check is a module that gives findings."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path

from ..api.comparison import chosen_backends
from ..util.errors import BadInput
from ..util.text import counted
from .cases import LISTING
from .claims.file import bundled_papers, claims_files_at, read_paper
from .claims.judging import check_claims, ready_trainings, tally, without_training
from .finding import OTHER_AUTHORS, STORED_CLAIMS, Finding
from .optima import check_optima


def findings(
    paths: Sequence[str],
    backends: Sequence[str],
    *,
    learning: bool = False,
    progress: bool = False,
    model: type | None = None,
) -> Iterator[Finding]:
    """One at a time, as each is ready: the stored optima, those of other authors, and the claims.

    No paths means all that is bundled, and no backends means all. Claims name their own backends, so a choice of
    backends is for the optima alone. Claims that need training run last, and only with `learning`.
    """
    claims_at = {path: claims_files_at(path) for path in paths}
    cases = [path for path in paths if not claims_at[path] or Path(path, LISTING).is_file()]
    files = [file for its in claims_at.values() for file in its] if paths else list(bundled_papers().values())
    if backends and (learning or (paths and not cases)):
        raise BadInput("claims name their own backends; leave out --backend")
    if model and (files or not paths):
        raise BadInput("--model is for your own cases; give their folder as PATH, with no claims")
    papers = [] if backends else [read_paper(file) for file in files]
    trainings = [training for paper in papers for training in ready_trainings(paper)] if learning else []
    if learning and not trainings:
        raise BadInput("none of these claims needs training, as some of al-zami's do; leave out --learning")
    if cases or not paths:
        yield from check_optima(cases, chosen_backends(backends), besides=files, model=model)
    if not paths:
        folder = import_module("uavfl_reference.other_authors").__path__[0]
        found = check_optima([folder], chosen_backends(backends), besides=[], must_be_taken=False)
        yield from (finding._replace(kind=OTHER_AUTHORS) for finding in found)
    for paper in papers:
        yield from check_claims(without_training(paper))
    for experiment, changes in trainings:
        experiment.trained(changes, progress=progress)
    for paper in papers:
        claims = [claim for claim in paper.claims if claim.needs_training]
        if learning:
            yield from check_claims(paper._replace(claims=claims))
        elif claims:
            advice = f"add --learning to train for {counted(len(claims), 'more claim')}"
            yield Finding("skipped", f"{paper.path.stem}/learning", "", advice, STORED_CLAIMS)


def summary(found: Sequence[Finding]) -> Iterator[str]:
    """A line for each kind of regression check, and then one for the verdicts on each paper."""
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    verdicts: dict[Path, list[str]] = defaultdict(list)
    for finding in found:
        outcomes[finding.kind][finding.outcome] += 1
        if finding.verdict:
            verdicts[finding.verdict[0]].append(finding.verdict[1])
    for kind, counts in outcomes.items():
        good = f"{counts['same']} unchanged" if kind == STORED_CLAIMS else f"{counts['ok']} passed"
        yield f"{kind}: {good}, {counts['FAILED']} failed, {counts['skipped']} skipped"
    for path, its in verdicts.items():
        yield f"Verdicts on {path.stem}: {tally(its)}"
