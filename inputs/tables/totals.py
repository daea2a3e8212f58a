"""Rows that were computed from other rows, found by their arithmetic, whatever they are called.

Small numbers often add up by chance. So each match is weighed by how unlikely it is at the
precision of the data, as in a sequential probability ratio test.
"""

import numpy as np
from numpy.typing import NDArray

from bayescheck.inputs.arrays import Floats

CLOSING_ROWS = 5
_ODDS_FOR_TOTALS = 30
_ODDS_FOR_A_MEAN = 1000
_STRAY_ROW = 0.05  # how often a row of a table with subtotals is taken to belong to none
# Equal neighbours say nothing, and a pair little: with few distinct values both are common.
_MOST_ODDS = {1: 0.5, 2: 5.0}
_HOPELESS = -30.0  # log odds at which the search ends
_DECIMALS = 9

type Positions = NDArray[np.intp]


def totals(x: Floats) -> Positions:
    """The sums of the rows below or above them, or of all others; and then the sums of those."""
    left, unit = np.flatnonzero(x), _unit(x)
    while len(left) > 3:
        largest = abs(x[left]).argmax()  # a grand total, which may stand anywhere
        rest = np.delete(left, largest)
        best, found = np.log(_ODDS_FOR_TOTALS), left[:0]
        for order in left, left[::-1], rest, rest[::-1], np.r_[left[largest], rest]:
            log_odds, heads = _opening_totals(x[order], unit)
            if len(order) < len(left):  # the largest is the total of these, or else a stray
                grand, _ = _opening_totals(x[np.r_[left[largest], order[heads]]], unit)
                log_odds += max(grand, np.log(_STRAY_ROW))
            if log_odds > best:
                best, found = log_odds, order[heads]
        if not len(found):
            break
        left = np.delete(left, left.searchsorted(found))
    return np.setdiff1d(np.flatnonzero(x), left, assume_unique=True)


def closing_mean(x: Floats) -> Positions:
    """A row near the end that is the mean of those above, and the statistics that follow it."""
    for row in range(max(3, len(x) - CLOSING_ROWS), len(x)):
        above, unit = x[:row], _unit(x[: row + 1])
        if x[row] in above or not abs(x[row] - above.mean()) <= unit / 2 < above.std():
            continue
        # By chance a value must land this close, and any digits that it adds be 0 in all above.
        log_odds = np.log(2.5 * above.std() / unit)
        log_odds += (len(np.unique(above[above != 0])) - 1) * np.log(_unit(above) / unit)
        if log_odds > np.log(_ODDS_FOR_A_MEAN):
            return np.arange(row, len(x))
    return np.arange(0)


def _unit(x: Floats) -> float:
    """What the numbers are rounded to, such as 0.01 or 500, down to nine digits."""
    largest = abs(x).max(initial=0)
    if not 1e-100 < largest < 1e100:
        return np.nan
    finest = 10 ** (np.ceil(np.log10(largest)) - _DECIMALS)
    return float(np.gcd.reduce(np.rint(x / finest).astype(np.int64)) * finest)


def _opening_totals(x: Floats, unit: float) -> tuple[float, list[int]]:
    """The log odds that `x` is blocks of a total and then its parts, and where those totals are."""
    running, positive = x.cumsum(), x.min() > 0
    row, log_odds, found = 0, 0.0, []
    while row < len(x) and log_odds > _HOPELESS:
        # With negative parts some run always comes close, so only all the rest may be the parts.
        end = _nearest(running, running[row] + x[row]) if positive else len(x) - 1
        parts, error = end - row, abs(running[end] - running[row] - x[row])
        rounding = unit * (np.sqrt(parts) if parts > 2 else 0.5)
        if parts > 0 and error <= rounding and (positive or row == 0):
            # By chance a sum must land this close, and the row be the largest of its block.
            odds = abs(x[row + 1 : end + 1]).mean() / (2 * error + unit) * (1 + parts * positive)
            log_odds += np.log(min(odds, _MOST_ODDS.get(parts, odds)))
            found.append(row)
            row = end + 1
        else:
            log_odds += np.log(_STRAY_ROW)
            row += 1
    return log_odds, found


def _nearest(rising: Floats, value: float) -> int:
    above = min(int(rising.searchsorted(value)), len(rising) - 1)
    return above - int(above > 0 and value - rising[above - 1] < rising[above] - value)
