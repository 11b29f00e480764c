"""Secure random numbers from the operating system. They cannot be seeded, so no mechanism's noise can be replayed."""

import math
import os

import numpy as np


def uniform(count: int) -> np.ndarray:
    """Return numbers in [0, 1), with 53 random bits each."""
    return (np.frombuffer(os.urandom(8 * count), np.uint64) >> 11) * 2.0**-53


def normal(*shape: int) -> np.ndarray:
    """Return standard normal numbers in double precision (Box and Muller)."""
    count = math.prod(shape)
    radius, turn = uniform(count + count % 2).reshape(2, -1)
    radius, angle = np.sqrt(-2 * np.log1p(-radius)), 2 * np.pi * turn
    return np.r_[radius * np.cos(angle), radius * np.sin(angle)][:count].reshape(shape)
