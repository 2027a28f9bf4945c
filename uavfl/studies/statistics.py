"""Summaries that say which rows they cover."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from .columns import SOLVED, UNSOLVED

CONFIDENCE = 0.95


def summarise(table: pd.DataFrame, varied: list[str], measure: str, reference: str) -> pd.DataFrame:
    """See `Sweep.summary`."""
    is_reference = table["scheme"] == reference
    is_reference &= table["backend"] == table["backend"][is_reference].iloc[0]
    pairing = [*varied, "layout"]
    partners = table.loc[is_reference, [*pairing, measure]].rename(columns={measure: "partner"})
    own = table[measure].to_numpy(float)
    partner = table[pairing].merge(partners, how="left", on=pairing)["partner"].to_numpy(float)
    paired = ~np.isnan(own + partner)
    work = pd.DataFrame(
        {status: (table["status"] == status).to_numpy() for status in (*SOLVED, *UNSOLVED)}
        | {"own": own, "paired": paired, "mine": np.where(paired, own, np.nan)}
        | {"partner": np.where(paired, partner, np.nan)}
    )
    labels = table[[*varied, "scheme", "backend"]]
    group = labels.groupby(list(labels), sort=False).ngroup().to_numpy()
    groups = work.groupby(group)
    counts, means = groups[[*SOLVED, *UNSOLVED, "paired"]].sum(), groups[["own", "mine", "partner"]].mean()
    margin = _margin(groups["own"].sem(), groups["own"].count())
    # A ratio of two means. To first order its error is that of the mean of mine − ratio · partner.
    scale = means["partner"].where(means["partner"] != 0)
    ratio = means["mine"] / scale
    residuals = work["mine"] - ratio.to_numpy()[group] * work["partner"]
    ratio_margin = _margin(residuals.groupby(group).sem(), counts["paired"]) / scale.abs()
    columns = {
        "points": groups.size(),
        **{status: counts[status] for status in (*SOLVED, *UNSOLVED)},
        f"solved_mean_{measure}": means["own"],
        f"solved_low_{measure}": means["own"] - margin,
        f"solved_high_{measure}": means["own"] + margin,
        "paired": counts["paired"],
        "excess": ratio - 1,
        "excess_low": ratio - 1 - ratio_margin,
        "excess_high": ratio - 1 + ratio_margin,
    }
    firsts = table[~labels.duplicated().to_numpy()].reset_index(drop=True)
    return firsts[list(labels)].assign(**columns).join(firsts.filter(["caveat"]))


def _margin(standard_error: "pd.Series[float]", count: "pd.Series[int]") -> "pd.Series[float]":
    """Half the width of Student's interval. NaN with fewer than two values."""
    margin: pd.Series[float] = standard_error * stdtrit(count.to_numpy() - 1, (1 + CONFIDENCE) / 2)
    return margin
