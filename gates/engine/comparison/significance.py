"""The two statistics of a comparison."""

import math
import sys
from statistics import NormalDist

LEVEL = 0.05
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)


def wilson_interval(passed: int, total: int) -> tuple[float, float]:
    """The 95% score interval of a pass rate, with no continuity correction."""
    centre = (passed + _Z**2 / 2) / (total + _Z**2)
    reach = _Z * math.sqrt(passed * (total - passed) / total + _Z**2 / 4) / (total + _Z**2)
    return 0.0 if passed == 0 else centre - reach, 1.0 if passed == total else centre + reach


def paired_p_value(broke: int, fixed: int) -> float:
    """McNemar's exact test, two-sided: the chance of so uneven a split, if each change were the toss of a coin."""
    changes, fewer = broke + fixed, min(broke, fixed)
    if abs(broke - fixed) <= 1:
        return 1.0
    # The binomial tail, in multiples of its largest term. Summing whole numbers would take minutes at 500,000.
    tail, term = 0.0, 1.0
    for heads in range(fewer, -1, -1):
        tail += term
        term *= heads / (changes - heads + 1)
        if term < tail * sys.float_info.epsilon:
            break
    ways = math.lgamma(changes + 1) - math.lgamma(fewer + 1) - math.lgamma(changes - fewer + 1)
    p_value = 2 * tail * math.exp(ways - changes * math.log(2))
    return float(f"{p_value:.12g}")  # The digits beyond are the rounding of logarithms.
