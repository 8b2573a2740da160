"""How close is equal. docs/spec.md gives the reasons."""

import numpy as np

# Rounding to fp32 errs by at most this share of a value.
UNIT = 2.0**-24

# One sublayer: a few sums of up to 64 terms, on values of about 1 to 4.
ONE_LAYER = 256 * UNIT

# A whole model chains up to twenty sublayers, whose independent errors add in squares.
WHOLE_MODEL = 10 * ONE_LAYER


def assert_close(found, expected, tolerance):
    """The tolerance is absolute, and 0 asks for the same bits. NaN equals nothing."""
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False)


def assert_all_close(found, expected, tolerance):
    for one, other in zip(found, expected, strict=True):
        assert_close(one, other, tolerance)
