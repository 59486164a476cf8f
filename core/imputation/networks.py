"""An ensemble of small neural networks, cheap enough to train one for each of thousands of features."""

import numpy as np

from core.numerics.typing import FloatArray

NETWORK_COUNT = 10
HIDDEN_UNIT_COUNT = 8
# Ridge penalties. Direct links are almost unpenalised, so hidden units fit only the nonlinear residual.
LINK_PENALTY = 1e-4
HIDDEN_PENALTY = 1.0


def predict_by_networks(
    inputs: FloatArray, targets: FloatArray, queries: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Train an ensemble of random-vector functional-link networks, and average their predictions.

    Each has a random tanh layer and direct links, so its output weights are one ridge regression (Pao, Park
    and Sobajic, 1994, Neurocomputing 6, 163).

    Parameters
    ----------
    inputs : ndarray of shape (n_samples, n_inputs)
        Standardised training inputs.
    targets : ndarray of shape (n_samples,)
        Training targets.
    queries : ndarray of shape (n_queries, n_inputs)
        Standardised inputs to predict from.
    rng : numpy.random.Generator
        Source of the hidden weights.

    Returns
    -------
    ndarray of shape (n_queries,)
        The mean prediction.
    """
    n_inputs = inputs.shape[1]
    weights = rng.normal(size=(NETWORK_COUNT, n_inputs + 1, HIDDEN_UNIT_COUNT)) / np.sqrt(n_inputs)

    def compute_activations(rows: FloatArray) -> FloatArray:
        links = np.column_stack([rows, np.ones(len(rows))])
        return np.dstack([np.broadcast_to(links, (NETWORK_COUNT, *links.shape)), np.tanh(links @ weights)])

    activations = compute_activations(inputs)
    penalty = np.diag(np.repeat([LINK_PENALTY, HIDDEN_PENALTY], [n_inputs + 1, HIDDEN_UNIT_COUNT]))
    output_weights = np.linalg.solve(
        activations.mT @ activations + penalty, activations.mT @ targets[:, None]
    )
    return (compute_activations(queries) @ output_weights).mean(axis=0)[:, 0]
