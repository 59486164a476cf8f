"""The smooth multiplicative response curve of each batch."""

import numpy as np

from core.metrics.centroids import compute_centroids
from core.numerics.pca import fit_pca
from core.numerics.typing import FloatArray, IntArray
from core.preprocessing.scatter_model import build_polynomial_terms

MIN_BATCH_SIZE = 8
MAX_BIN_COUNT = 200
COMPONENT_COUNT = 16
# Each batch is compared with this many of the largest batches, and with those that tie.
MAX_REFERENCE_COUNT = 4
DEGREE = 10
ITERATION_COUNT = 4
# The penalty on each polynomial, per degree, as a fraction of the batch's unexplained variance.
RIDGE = 0.05
MAX_LOG_STEP = 0.5
# The curves are discarded as sampling error unless they reduce the unexplained variance to this ratio.
MAX_UNEXPLAINED_RATIO = 0.9


def estimate_log_gains(values: FloatArray, batches: IntArray, batch_count: int) -> FloatArray:
    """Estimate the curves that bring each batch's variation into the principal subspaces of the others.

    The estimate uses only deviations from the batch means, so an additive offset does not affect it.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_features)
        Complete spectra.
    batches : ndarray of shape (n_samples,)
        The batch index of each row.
    batch_count : int

    Returns
    -------
    ndarray of shape (batch_count, n_features)
        Natural logarithms. Zero for a batch of fewer than MIN_BATCH_SIZE samples, and for all batches if
        the data does not support any curves.
    """
    feature_count = values.shape[1]
    sizes = np.bincount(batches, minlength=batch_count)
    fitted_batches = np.flatnonzero(sizes >= MIN_BATCH_SIZE)
    reference_batches = fitted_batches[sizes[fitted_batches] >= np.sort(sizes)[-MAX_REFERENCE_COUNT:][0]]
    starts = np.arange(0, feature_count, -(-feature_count // MAX_BIN_COUNT))
    widths = np.diff(starts, append=feature_count)
    residuals = np.add.reduceat(values, starts, axis=1) / widths
    residuals -= compute_centroids(residuals, batches)[batches]
    norms = np.linalg.norm(residuals, axis=1, keepdims=True)
    if len(fitted_batches) < 2 or np.median(norms) <= 1e-10 * np.abs(values).max():
        return np.zeros((batch_count, feature_count))
    residuals /= np.maximum(norms, np.median(norms))  # Bounds the influence of intense spectra.

    centres = starts + (widths - 1) / 2
    terms = build_polynomial_terms(centres, DEGREE)[1:]
    log_gains = np.zeros((batch_count, len(starts)))
    unexplained_fractions = []
    for _ in range(ITERATION_COUNT):
        corrected = residuals * np.exp(-log_gains[batches])
        subspaces = {batch: _fit_subspace(corrected[batches == batch]) for batch in reference_batches}
        unexplained_fractions.append(_measure_unexplained_fraction(corrected, batches, subspaces))
        steps = np.array(
            [
                _estimate_log_step(
                    corrected[batches == batch],
                    [loadings for other, loadings in subspaces.items() if other != batch],
                    terms,
                )
                for batch in fitted_batches
            ]
        )
        # All batches move at once, so each takes only its share of the difference from the others.
        log_gains[fitted_batches] += (steps - steps.mean(axis=0)) * (1 - 1 / len(steps))
    if unexplained_fractions[-1] > MAX_UNEXPLAINED_RATIO * unexplained_fractions[0]:
        return np.zeros((batch_count, feature_count))
    return np.array([np.interp(np.arange(feature_count), centres, curve) for curve in log_gains])


def _fit_subspace(residuals: FloatArray) -> FloatArray:
    pca = fit_pca(residuals, min(COMPONENT_COUNT, len(residuals) // 2), solver="full")
    return pca.loadings[: pca.rank]


def _measure_unexplained_fraction(
    residuals: FloatArray, batches: IntArray, subspaces: dict[int, FloatArray]
) -> float:
    """Return the mean fraction of the other batches' variance that lies outside a batch's subspace."""
    fractions = []
    for batch, loadings in subspaces.items():
        others = residuals[batches != batch]
        total = max(np.square(others).sum(), np.finfo(float).tiny)
        fractions.append(1 - np.square(others @ loadings.T).sum() / total)
    return float(np.mean(fractions))


def _estimate_log_step(batch: FloatArray, subspaces: list[FloatArray], terms: FloatArray) -> FloatArray:
    """Regress the part of `batch` outside each of `subspaces` on a curve times the part inside it.

    Minimising the outside part directly would be biased towards curves that attenuate the noise.
    """
    gram, moments = np.zeros((len(terms),) * 2), np.zeros(len(terms))
    for loadings in subspaces:
        inside = batch @ loadings.T @ loadings
        outside = batch - inside
        projections = (inside @ (terms[:, :, None] * loadings.T)).reshape(len(terms), -1)
        gram += (terms * np.square(inside).sum(axis=0)) @ terms.T - projections @ projections.T
        gram += RIDGE * np.square(outside).sum() * np.diag(np.arange(1, len(terms) + 1))
        moments += terms @ (inside * outside).sum(axis=0)
    coefficients = np.linalg.lstsq(gram, moments, rcond=1e-10)[0]
    return (coefficients @ terms).clip(-MAX_LOG_STEP, MAX_LOG_STEP)
