"""Changes to the weights that a number for each channel cannot make."""

from dataclasses import dataclass

import numpy as np

from dmlsbm.blocks import convert
from dmlsbm.kernels import hashing
from dmlsbm.kernels.layout import NO_WEIGHTS, Block

HELD_OUT = 0.1


@dataclass(frozen=True)
class Reweighting:
    """A change to the weights, made to each block as it is loaded."""

    threshold: float | None = None  # a tie counts 1 if its |weight| is above this, else 0
    split_signs: bool = False  # channel c becomes 2c (positive ties) and 2c + 1 (negative)
    powers: tuple[float, ...] = ()  # for each channel's weights
    hiding: int | None = None  # a seed: a share HELD_OUT of the node pairs loses its ties

    def __call__(self, block: Block) -> Block:
        if self.threshold is not None:
            if self.threshold > 0:
                block = convert.keep_entries(block, abs(convert.weights_of(block)) > self.threshold)
            block = block._replace(weights=NO_WEIGHTS)
        if self.split_signs:
            channels, rows, columns, weights = convert.to_entries(block)
            signed = 2 * channels + (weights < 0)
            block = convert.from_entries(
                block.start, block.stop, signed, rows, columns, abs(weights)
            )
        if self.powers and block.weights.size:
            weights, ends = block.weights.copy(), block.row_ptr[block.channel_ptr]
            for slot, channel in enumerate(block.channels):
                weights[ends[slot] : ends[slot + 1]] **= self.powers[channel]
            block = block._replace(weights=weights)
        if self.hiding is not None:
            _, rows, columns, _ = convert.to_entries(block)
            luck = hashing.pair_uniforms(self.hiding, rows, columns)
            block = convert.keep_entries(block, luck > HELD_OUT)
        return block

    @property
    def or_none(self) -> "Reweighting | None":
        return None if self == Reweighting() else self

    def signs(self, n_channels: int) -> np.ndarray:
        """A row of 1 for each channel; and with signs split, a row that gives them back."""
        return np.array(
            [np.resize([1, last], n_channels) for last in (1, -1)[: 1 + self.split_signs]]
        )
