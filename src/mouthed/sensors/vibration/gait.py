"""Finding the jaw's movement under body motion that is ten times as strong: gait cancellation and a likelihood ratio.

The jaw's acceleration is modelled as the second derivative of the voice's loudness, times a *coupling*: a vector on
the sensor's axes. The body is modelled as harmonics of the step rate, plus a vector autoregression (VAR) whose
variance rises at each heel strike. That model is fitted to the log itself, so nothing is learned about any gait.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct, idct, rfft, rfftfreq
from scipy.ndimage import gaussian_filter1d

from mouthed.sensors.vibration.bands import FRAME, FRAME_RATE_HZ, movement_band

_RATE_HZ = FRAME_RATE_HZ // 2
_LOUDNESS_FRAMES, _JAW_FRAMES = 1.5, 3.5  # standard deviations of smoothing
_STEP_RATES_HZ = (1.3, 2.6)
_HARMONICS = np.arange(1, 5)
_ORDER = 5
_PERIODIC_GAIN = 1.5  # in log-likelihood, that each coefficient of the harmonics must bring
_RIDGE = 1e-4  # for an axis that the sensor lacks
_VARIANCE_SAMPLES = 2.5
_STEADY_SHARE = 0.2  # of the variance, which keeps quiet moments from counting without limit
MIN_LOG_ODDS = 2.5
_FILTER_COST = 16  # in log-likelihood: its 18 coefficients gain 9 by chance, give or take 3


def face_log_odds(signal: np.ndarray, movement: np.ndarray, couplings: np.ndarray) -> float:
    """Return the log-odds of a jaw with one of `couplings` [K, 3], against nothing or a loudspeaker's push.

    `signal` is the voice [FRAME * T], and `movement` [T, 3] is in units of its rms.
    """
    jaw = log_likelihood_ratio(jaw_reference(signal), movement, couplings)
    if jaw < MIN_LOG_ODDS:  # no rival can raise it
        return jaw
    # A loudspeaker's contact force follows the loudness too, but through a mount of any stiffness, in any direction.
    force = movement_band(np.abs(signal)[:, None] ** 1.5)[:, 0]
    push = _filtered_gain(force - gaussian_filter1d(force, FRAME_RATE_HZ / 5), movement) - _FILTER_COST
    return jaw - float(np.logaddexp(0, push))


def jaw_reference(signal: np.ndarray) -> np.ndarray:
    """Return the jaw's acceleration [T] that a voice [FRAME * T] implies, with an rms of 1."""
    power = gaussian_filter1d((signal**2).reshape(-1, FRAME).mean(1, dtype=float), _LOUDNESS_FRAMES)
    loudness = np.sqrt(np.maximum(power - np.quantile(power, 0.1), 0))
    reference = gaussian_filter1d(loudness, _JAW_FRAMES, order=2, truncate=5)
    return reference / (reference.std() + 1e-12)


def coupling(reference: np.ndarray, movement: np.ndarray) -> np.ndarray:
    """Return the least-squares coupling [3] of a still wearer's movement [T, 3]."""
    return reference @ (movement - movement.mean(0)) / len(reference)


def log_likelihood_ratio(reference: np.ndarray, movement: np.ndarray, couplings: np.ndarray) -> float:
    """Compare `reference` [T] being in `movement` [T, 3], with one of `couplings` [K, 3], against its absence."""
    gait, lags = _regressors(reference, movement)
    table = np.c_[gait, lags.reshape(len(lags), -1)]
    subtract = _subtractions(np.r_[[couplings.mean(0) / 2, np.zeros(3)], couplings], gait.shape[1])
    weights = _inverse_variances(table @ subtract[0])  # halfway between the two, so as to favour neither
    freedom = max(len(table) - subtract.shape[2] + 3, 0)
    likelihoods = -freedom * _log_errors(subtract[1:].mT @ (table.T * weights @ table) @ subtract[1:])
    return float(np.logaddexp.reduce(likelihoods[1:] - likelihoods[0]) - np.log(len(couplings)))


def _filtered_gain(reference: np.ndarray, movement: np.ndarray) -> float:
    """Return the log-likelihood that the movement gains when `reference` may enter each axis through any filter."""
    gait, lags = _regressors(reference, movement)
    body = np.c_[gait, lags[..., :3].reshape(len(lags), -1)]
    both = np.c_[lags[..., 3], body]
    weights = _inverse_variances(body)
    errors = [_log_errors(table.T * weights @ table) for table in (body, both)]
    return float(max(len(both) - both.shape[1] + 3, 0) * (errors[0] - errors[1]))


def _regressors(reference: np.ndarray, movement: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At half the frame rate, return the gait's regressors [T, columns], and axes and reference [T, lags, 4]."""
    signals = np.c_[movement - movement.mean(0), reference]
    signals = idct(dct(signals, axis=0, norm="forward")[: len(signals) // 2], axis=0, norm="forward")
    lags = sliding_window_view(signals, _ORDER + 1, axis=0).transpose(0, 2, 1)
    return _gait_regressors(signals[:, :3], lags[..., :3].reshape(len(lags), -1)), lags


def _gait_regressors(movement: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Return a constant for each row of `lags`, and sinusoids at multiples of the step rate if the steps are even."""
    points = max(1024, len(movement))
    hz, power = rfftfreq(points, 1 / _RATE_HZ), (np.abs(rfft(movement, points, axis=0)) ** 2).sum(1)
    step_hz = hz[np.argmax(power * ((hz > _STEP_RATES_HZ[0]) & (hz < _STEP_RATES_HZ[1])))]
    phases = np.outer(np.arange(len(lags)), 2 * np.pi * step_hz / _RATE_HZ * _HARMONICS)
    steady = np.ones((len(lags), 1))
    periodic = np.c_[steady, np.cos(phases), np.sin(phases)]
    errors = [_log_errors(table.T @ table) for table in (np.c_[steady, lags], np.c_[periodic, lags])]
    return periodic if len(lags) * (errors[0] - errors[1]) > _PERIODIC_GAIN * 6 * len(_HARMONICS) else steady


def _factor(grams: np.ndarray) -> np.ndarray:
    return np.linalg.cholesky(grams + _RIDGE * np.eye(grams.shape[-1]))


def _log_errors(grams: np.ndarray) -> np.ndarray:
    """The last three pivots of a Cholesky factor are the errors of predicting the last three columns from the rest."""
    return np.log(_factor(grams).diagonal(axis1=-2, axis2=-1)[..., -3:]).sum(-1)


def _subtractions(couplings: np.ndarray, untouched: int) -> np.ndarray:
    """Return a matrix for each coupling that subtracts the reference from the axes at every lag, and then drops it."""
    matrices = np.zeros((len(couplings), untouched + 4 * (_ORDER + 1), untouched + 3 * (_ORDER + 1)))
    matrices[:, :untouched, :untouched] = np.eye(untouched)
    for lag in range(_ORDER + 1):
        row, columns = untouched + 4 * lag, slice(untouched + 3 * lag, untouched + 3 * lag + 3)
        matrices[:, row : row + 3, columns], matrices[:, row + 3, columns] = np.eye(3), -couplings
    return matrices


def _inverse_variances(table: np.ndarray) -> np.ndarray:
    """Weigh each row [T] by how well its neighbours' last three columns are predicted. Heel strikes weigh little."""
    errors = table @ np.linalg.inv(_factor(table.T @ table))[-3:].T
    variances = gaussian_filter1d(len(table) * (errors**2).mean(1), _VARIANCE_SAMPLES)
    return 1 / (_STEADY_SHARE + (1 - _STEADY_SHARE) * variances)
