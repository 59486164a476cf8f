"""The additive effect of a design matrix, separated from differences in the batches' composition."""

import numpy as np
from scipy.fft import dct, idct
from scipy.ndimage import gaussian_filter1d

from core.numerics.distances import compute_squared_distances
from core.numerics.pca import fit_pca
from core.numerics.typing import FloatArray, IntArray
from core.preprocessing.scatter_model import build_polynomial_terms, fit_scatter

COMPONENT_COUNT = 12

ROUND_COUNT = 2
MATCHING_ITERATION_COUNT = 4
# Each sample is paired with this fraction of every other batch, if the pairing is mutual.
NEIGHBOUR_FRACTION = 0.2
MIN_NEIGHBOUR_COUNT = 2
WHITENING_NEIGHBOUR_COUNT = 3
WHITENING_RIDGE = 0.03
OFFSET_RIDGE = 0.02
# The variance of a batch mean that is attributed to composition, in units of its sampling variance.
COMPOSITION_VARIANCE = 10
# Spectra are divided by their scale only if this fraction of them has at least MIN_SCALE of the mean's.
MIN_SCALED_FRACTION = 0.8
MIN_SCALE = 0.1
RELATIVE_TOLERANCE = 1e-9


def regress_offsets(values: FloatArray, design: FloatArray) -> FloatArray:
    """Fit `values` to an intercept and `design` by least squares.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_features)
    design : ndarray of shape (n_samples, n_terms)

    Returns
    -------
    ndarray of shape (n_terms, n_features)
    """
    return np.linalg.pinv(design - design.mean(axis=0), RELATIVE_TOLERANCE) @ values


def refine_offsets(
    values: FloatArray, design: FloatArray, batches: IntArray, offsets: FloatArray, axis: FloatArray | None
) -> tuple[FloatArray, FloatArray]:
    """Adjust `offsets` so that similar samples of different batches coincide.

    A batch mean also reflects which kinds of sample the batch holds. Differences between mutual nearest
    neighbours do not (Haghverdi et al., 2018, Nat. Biotechnol. 36, 421).

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_features)
        Complete values.
    design : ndarray of shape (n_samples, n_terms)
    batches : ndarray of shape (n_samples,)
        Neighbours are paired only between different values.
    offsets : ndarray of shape (n_terms, n_features)
        From `regress_offsets`.
    axis : ndarray of shape (n_features,) or None
        None for unordered features, which must be standardised.

    Returns
    -------
    offsets : ndarray of shape (n_terms, n_features)
    log_scales : ndarray of shape (n_terms,)
        The effect on the logarithm of the overall intensity that remains after the offsets.
    """
    log_scales = np.zeros(len(offsets))
    residuals = values - design @ offsets
    if np.ptp(residuals, axis=0).max() <= RELATIVE_TOLERANCE * np.abs(values).max():
        return offsets, log_scales
    starts = [offsets]
    if axis is not None and offsets.any():
        starts.append(_filter_composition(residuals, design, offsets))
    candidates = [_match_neighbours(values, design, batches, start, axis) for start in starts]
    offsets, estimator = min(
        candidates, key=lambda candidate: _measure_mismatch(values - design @ candidate[0], batches, axis)
    )
    offsets = offsets + _regress_minor_components(values - design @ offsets, design, axis)
    # The matching is invariant to baseline and intensity, so their effects are estimated from its pairs.
    if scatter := _fit_scatter_terms(values - design @ offsets, axis):
        scales, baselines = scatter
        log_scales = estimator @ np.log(scales.clip(MIN_SCALE))
        factors = np.exp(design @ log_scales)[:, None]
        offsets = offsets + estimator @ (baselines - factors * (baselines / factors).mean(axis=0))
    return offsets, log_scales


def _filter_composition(residuals: FloatArray, design: FloatArray, offsets: FloatArray) -> FloatArray:
    """Apply a Wiener filter: the offsets are stationary, and the noise has the covariance of `residuals`."""
    coefficients = dct(offsets, norm="ortho")
    power = gaussian_filter1d(np.square(coefficients).mean(axis=0), 2)
    amplitudes = np.sqrt(power + RELATIVE_TOLERANCE**2 * power.max())
    batch_size = len(design) / (np.linalg.matrix_rank(design) + 1)
    noise = dct(residuals - residuals.mean(axis=0), norm="ortho") / amplitudes
    pca = fit_pca(noise * np.sqrt(COMPOSITION_VARIANCE / (batch_size * len(noise))), solver="gram")
    coefficients /= amplitudes
    variances = pca.singular_values**2
    coefficients -= (coefficients @ pca.loadings.T * (variances / (1 + variances))) @ pca.loadings
    return idct(coefficients * amplitudes, norm="ortho")


def _regress_minor_components(values: FloatArray, design: FloatArray, axis: FloatArray | None) -> FloatArray:
    """Return the effect of `design` outside the principal components of the variation within batches.

    Composition has little effect there, and the sampling error of the pairs would itself mark each batch.
    """
    normalized, divisors = _normalize_spectra(values, axis)
    terms = design / divisors
    effects = regress_offsets(normalized, terms)
    residuals = normalized - (terms - terms.mean(axis=0)) @ effects
    pca = fit_pca(residuals, min(COMPONENT_COUNT, len(values) // 4), solver="gram")
    loadings = pca.loadings[: pca.rank]
    return effects - effects @ loadings.T @ loadings


def _fit_scatter_terms(values: FloatArray, axis: FloatArray | None) -> tuple[FloatArray, FloatArray] | None:
    """Return the EMSC scale and baseline of each row. None for tables, centred and difference spectra."""
    if axis is None:
        return None
    terms = build_polynomial_terms(axis, 2)
    fit = fit_scatter(values, values.mean(axis=0), terms, np.ones(len(axis)))
    is_scalable = np.mean(fit.scale > MIN_SCALE) >= MIN_SCALED_FRACTION
    return (fit.scale, fit.additive_coefficients @ terms) if is_scalable else None


def _normalize_spectra(values: FloatArray, axis: FloatArray | None) -> tuple[FloatArray, FloatArray]:
    """Return the centred values after EMSC, where that applies, and the divisor of each row as a column."""
    divisors = np.ones((len(values), 1))
    if scatter := _fit_scatter_terms(values, axis):
        scales, baselines = scatter
        divisors = scales.clip(MIN_SCALE)[:, None]
        values = (values - baselines - np.outer(scales, values.mean(axis=0))) / divisors
    return values - values.mean(axis=0), divisors


def _match_neighbours(
    values: FloatArray, design: FloatArray, batches: IntArray, offsets: FloatArray, axis: FloatArray | None
) -> tuple[FloatArray, FloatArray]:
    """Return the adjusted offsets, and the matrix that regresses any values on `design` by the same pairs."""
    component_count = max(min(COMPONENT_COUNT, len(values) // 4), 1)
    for _ in range(ROUND_COUNT):
        normalized, scales = _normalize_spectra(values - design @ offsets, axis)
        pca = fit_pca(normalized, component_count, solver="gram")
        points = start = _whiten_within_batches(pca.left_vectors * pca.singular_values, batches)
        terms = design / scales
        for _ in range(MATCHING_ITERATION_COUNT):
            adjacency = _find_neighbours(compute_squared_distances(points), batches)
            adjacency *= adjacency.T
            estimator = _build_pair_estimator(terms, adjacency)
            points = start - terms @ (estimator @ start)
        offsets = offsets + estimator @ normalized
    return offsets, _build_pair_estimator(design, adjacency)


def _build_pair_estimator(terms: FloatArray, adjacency: FloatArray) -> FloatArray:
    """Solve the regression of the differences between paired rows on `terms`, through the graph Laplacian."""
    degrees = adjacency.sum(axis=1)
    moments = terms.T * degrees - terms.T @ adjacency
    gram = (moments + OFFSET_RIDGE * degrees.mean() * terms.T) @ terms
    return np.linalg.pinv(gram, RELATIVE_TOLERANCE) @ moments


def _whiten_within_batches(points: FloatArray, batches: IntArray) -> FloatArray:
    """Whiten by the differences between nearest neighbours of the same batch."""
    distances = np.where(batches[:, None] == batches, compute_squared_distances(points), np.inf)
    neighbours = np.argsort(distances, axis=1, kind="stable")[:, : WHITENING_NEIGHBOUR_COUNT + 1]
    differences = (points[:, None] - points[neighbours])[batches[neighbours] == batches[:, None]]
    variances, directions = np.linalg.eigh(differences.T @ differences)
    if variances[-1] <= RELATIVE_TOLERANCE * points.var():
        return points
    return points @ (directions / np.sqrt(variances + WHITENING_RIDGE * variances.mean()))


def _find_neighbours(distances: FloatArray, batches: IntArray) -> FloatArray:
    """Return the 0/1 adjacency of each row to its nearest rows in every other batch, including ties."""
    adjacency = np.zeros_like(distances)
    for batch in np.unique(batches):
        block = distances[:, batches == batch]
        count = min(max(int(NEIGHBOUR_FRACTION * block.shape[1]), MIN_NEIGHBOUR_COUNT), block.shape[1])
        adjacency[:, batches == batch] = block <= np.partition(block, count - 1)[:, count - 1, None]
    return adjacency * (batches[:, None] != batches)


def _measure_mismatch(values: FloatArray, batches: IntArray, axis: FloatArray | None) -> float:
    """Return the mean logarithm of the distance from each row to its nearest row in another batch."""
    distances = compute_squared_distances(_normalize_spectra(values, axis)[0])
    nearest = distances.min(axis=1, where=batches[:, None] != batches, initial=distances.max())
    return float(np.log(nearest + np.finfo(float).tiny).mean())
