"""Training runs and fits as short text."""

import math

from ..results.rows import check_rows
from ..twin.simulation import WAYS
from ..util.text import counted, table
from ..util.units import format_quantity
from .factors import Factors
from .flights import Flown
from .target import Target, Trial
from .training import LAST_ROUNDS, Training

Rows = list[tuple[str, str]]


def training_summary(run: Training) -> str:
    rows = [("Accuracy", f"{run.accuracy:.1%} on {run.test_samples:,} test images, after the last round")]
    rows += [*_training_rows(run), *_protection_rows(run), *_cost_rows(run), *check_rows(run.checks)]
    tables = [table(rows), _trials(run.target) if run.target else "", _ways(run.twin) if run.twin else ""]
    return "\n\n".join(filter(None, tables))


def _training_rows(run: Training) -> Rows:
    settings, present = run.settings, [len(clients) for clients in run.history.took_part if clients]
    samples = f"{run.client_samples.sum():,} samples over {counted(settings.clients, 'client')}"
    work = "" if settings.local_epochs is None else f" of {counted(settings.local_epochs, 'local epoch')}"
    rows = [
        ("Data", f"{run.data_name}: {samples}, {settings.split}"),
        ("Training", f"{counted(len(present), 'round')}{work}, {run.model.size:,} parameters, seed {settings.seed}"),
    ]
    if present and min(present) < settings.clients:
        span = " to ".join(map(str, sorted({min(present), max(present)})))
        rows.append(("Took part", f"{span} of the {settings.clients} devices in each round"))
    return rows


def _protection_rows(run: Training) -> Rows:
    settings, history = run.settings, run.history
    protection = f"zkFed with {settings.proof} proofs" if settings.uses_zkfed else "no cryptography"
    rows, flip = [("Mode", f"{settings.mode}, {protection}")], "class {} as {}".format(*settings.flip)
    if run.attacker is not None:
        rows.append(("Attack", f"{settings.attack}: client {run.attacker}, {flip}, from round {settings.attack_from}"))
        if not math.isnan(run.attack_success):
            last = f"mean of the last {counted(min(LAST_ROUNDS, settings.rounds), 'round')}"
            rows.append(("Attack success", f"{run.attack_success:.1%} of {flip}, {last}"))
    if settings.mode == "screened":
        honest = f"{sum(map(len, history.excluded)) - run.poisoned_excluded} of "
        honest += counted(sum(map(len, history.took_part)) - run.poisoned, "honest update")
        poisoned = f"{run.poisoned_excluded} of {counted(run.poisoned, 'poisoned update')}, "
        rows.append(("Excluded", poisoned * bool(run.poisoned) + honest))
    if history.zkfed_bytes:
        ran = history.upload_bytes > 0
        seconds = format_quantity(sum(float(step[ran].mean()) for step in history.zkfed_cpu_s.values()), "time")
        upload = f"{history.upload_bytes[ran].mean() / 1e3:,.0f} kB"
        rows.append(("zkFed per round", f"{seconds} of CPU for all parties; each client uploads {upload}"))
    return rows


def _cost_rows(run: Training) -> Rows:
    if not (charges := run.charges):
        return []
    spent = _spent(charges.energy_j[-1], charges.elapsed_s[-1])
    rows = [("Flown" if run.twin else "Plan", f"{charges.scenario}: {spent}")]
    if run.twin:
        paid = charges.upload_bytes, charges.download_bytes
        missed = counted(run.twin.flights.twin.missed_deadlines, "missed deadline")
        endings = [f"{uav}: {end}" for uav, end in run.twin.flights.twin.endings.items() if end != "completed"]
        sizes = (f"{size / 1e3:,.0f} kB {way}" for size, way in zip(paid, ("up", "down"), strict=True) if size)
        rows += [("  with the twin", "; ".join([missed, *endings])), ("  each update", " and ".join(sizes))]
    if target := run.target:
        best, short = target.predicted, 100 * (target.accuracy - run.accuracy)
        verdict = f"missed by {short:.1f} points" if short > 1e-9 else "reached"
        rows += [
            ("Target", f"{target.accuracy:.1%}, {verdict}"),
            ("  predicted", f"{_accuracy(best)} for {_spent(best.energy_j, best.elapsed_s)}"),
            ("  got", f"{run.accuracy:.1%} for {spent}"),
        ]
    return rows


def _spent(joules: float | None, seconds: float | None) -> str:
    if joules is None or seconds is None:
        return "no feasible plan"
    return f"{format_quantity(joules, 'energy')} and {format_quantity(seconds, 'time')}"


def _accuracy(trial: Trial) -> str:
    return f"{trial.accuracy:.1%} ± {trial.spread:.1%}"


def _trials(target: Target) -> str:
    """The objective gets a column if it is not the plain energy."""
    differs = not math.isclose(target.predicted.objective, target.predicted.energy_j or 0, rel_tol=1e-4)
    rows = [["Devices", "Local epochs", "Rounds", "Pilots' accuracy", "Plan", *["Objective"] * differs, ""]]
    for trial in target.trials:
        counts = map(str, (trial.devices_per_round, trial.local_iterations, trial.rounds))
        plan = _spent(trial.energy_j, trial.elapsed_s) if trial.reached else "short of the target"
        objective = [f"{trial.objective:.4g}" if trial.energy_j else "-"] * differs
        rows.append([*counts, _accuracy(trial), plan, *objective, "chosen" * (trial is target.predicted)])
    return table(rows)


def _ways(flown: Flown) -> str:
    if len(flown.ways) < 2:
        return ""
    when = f"by {format_quantity(flown.deadline_s, 'time')}" if flown.deadline_s else "at the end"
    rows = [("Way", f"Accuracy {when}", "Rounds by then", "Missed deadlines", "Whole flight")]
    for key, way in flown.ways.items():
        accuracy = f"{way.accuracy_by_deadline:.1%}" if way.rounds_by_deadline else "-"
        missed, spent = getattr(flown.flights, key).missed_deadlines, _spent(way.energy_j[-1], way.elapsed_s[-1])
        rows.append((WAYS[key], accuracy, str(way.rounds_by_deadline), str(missed), spent))
    return table(rows)


def factors_summary(factors: Factors) -> str:
    """Valid TOML, with the measurements as comments."""
    rounds, local = factors.rounds, factors.local_iterations
    fitted = rounds.factor * rounds.law, local.factor * local.law
    columns = factors.etas, rounds.measured, fitted[0], local.measured, fitted[1], factors.test_accuracy
    rows = [("eta", "rounds", "fitted", "local iterations", "fitted", "test accuracy")]
    for eta, count, count_fit, steps, steps_fit, accuracy in zip(*columns, strict=True):
        rows.append((f"{eta:g}", f"{count}", f"{count_fit:.1f}", f"{steps:.1f}", f"{steps_fit:.1f}", f"{accuracy:.1%}"))
    comments = [*factors.data_name.splitlines(), *table(rows).splitlines(), ""]
    return "".join(f"# {line}".rstrip() + "\n" for line in comments) + factors.to_toml()
