"""What a skilled SciPy user writes for the published method. Its products use one core."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.cluster import KMeans


def baseline(layers, k, seed=0):
    stacked = sp.vstack(layers, format="csr", dtype=np.float32)
    n = stacked.shape[1]
    # With 0/1 ties, the diagonal of the sum of squares is the total degree.
    diagonal = sum(np.diff(layer.indptr) for layer in layers).astype(np.float32)
    operator = LinearOperator(
        (n, n), lambda x: stacked.T @ (stacked @ x) - diagonal * x, dtype=np.float32
    )
    start = np.random.default_rng(seed).standard_normal(n, np.float32)
    _, vectors = eigsh(operator, k=k, which="LA", tol=1e-2, v0=start)
    return KMeans(k, n_init=10, random_state=seed).fit_predict(vectors * np.sqrt(n))
