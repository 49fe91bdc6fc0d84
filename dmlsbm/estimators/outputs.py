"""Fitted attributes that can be too large to make unasked."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dmlsbm.engine.memory import fits_here
from dmlsbm.errors import ResourceError
from dmlsbm.sbm.assessment import Connectivity
from dmlsbm.sbm.request import Status

if TYPE_CHECKING:
    import pandas as pd


def check_fits(name: str, shape: tuple[int, ...], item_bytes: int, instead: str) -> None:
    if not fits_here(2 * (size := math.prod(shape) * item_bytes)):
        raise ResourceError(
            f"{name} would be {' x '.join(f'{side:,}' for side in shape)} numbers, or "
            f"{size / 1e9:,.1f} GB, which is too much for this process. {instead}"
        )


def status_names(status: np.ndarray) -> np.ndarray:
    return np.array([each.name.lower().replace("_", " ") for each in Status], object)[status]


def dense_connectivity(cells: Connectivity) -> np.ndarray:
    check_fits("connectivity_", cells.shape, 8, "Use connectivity_table().")
    table = np.zeros(cells.shape)
    table[cells.layers, cells.sources, cells.targets] = cells.means
    return table


def connectivity_table(cells: Connectivity, layer_names: Sequence[Any]) -> pd.DataFrame:
    import pandas as pd

    order = np.lexsort((cells.targets, cells.sources, cells.layers))
    columns = {"from": cells.sources, "to": cells.targets, "connectivity": cells.means}
    return pd.DataFrame(
        {"layer": pd.Index(layer_names)[cells.layers[order]]}
        | {name: column[order] for name, column in columns.items()}
    )
