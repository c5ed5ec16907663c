"""Student's t distribution. SciPy is slow to import, so that waits until it is needed."""

from steelyard.stats.intervals import CONFIDENCE


def two_sided_p(t: float, freedom: float) -> float:
    from scipy.special import stdtr

    return float(2 * stdtr(freedom, -abs(t)))


def critical_t(freedom: float, error_rate: float = 1 - CONFIDENCE) -> float:
    """How many standard errors an interval reaches to each side."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - error_rate / 2))
