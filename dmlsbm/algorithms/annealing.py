"""Growing groups from the little that degrees show, where the spectrum shows nothing.

Nodes that take their best group soon agree on chance patterns, and stay there. Nodes that draw
their group forget those, while a true pattern feeds on itself until it takes over.
"""

import numpy as np

from dmlsbm.algorithms import sweeps
from dmlsbm.algorithms.refine import Fit, describe
from dmlsbm.algorithms.ties import Ties

_MOVING = np.linspace(0.75, 0.45, 120)  # in each sweep, against labels drawn at random
_COLDEST, _FIRST_TEMPERATURE = 0.3, 0.7


def anneal(ties: Ties, fit: Fit, rng: np.random.Generator) -> Fit:
    """Draw all labels again and again, until they fit better than chance or have cooled.

    The temperature is steered so that the share of nodes that move falls slowly.
    """
    temperature = _FIRST_TEMPERATURE
    for share in _MOVING:
        tables, offsets = fit.model.tables()
        offsets = offsets - np.log(fit.model.sizes)  # or the largest group would swallow the rest
        stream = int(rng.integers(2**63))
        labels = sweeps.draw(ties, fit.labels, tables / temperature, offsets / temperature, stream)
        shortfall = share * (1 - 1 / fit.k) - ties.of_active(labels != fit.labels).mean()
        temperature = np.clip(temperature * np.exp(shortfall / 2), _COLDEST, 1)
        fit = describe(ties, labels, fit.k)
        if fit.model.evidence >= 0:
            break
    return fit
