"""Changes to the weights that a scale factor for each channel cannot make."""

from dataclasses import dataclass, replace

import numpy as np

from dmlsbm.blocks import convert
from dmlsbm.engine.thinning import Thinning
from dmlsbm.kernels import hashing, reweighting
from dmlsbm.kernels.layout import NO_WEIGHTS, Block

HELD_OUT = 0.1


@dataclass(frozen=True)
class Reweighting:
    """A change to the weights, made to each block as it is loaded. The steps run in this order."""

    threshold: float | None = None  # an edge counts 1 if its |weight| is above this, else 0
    left_out: bytes = b""  # `np.packbits` of a flag for each node: those flagged lose their edges
    thinning: Thinning | None = None
    split_signs: bool = False  # channel c becomes 2c (positive edges) and 2c + 1 (negative)
    log_knees: tuple[float, ...] = ()  # a weight w in channel c becomes w / (w + knee of c)
    # A weight is divided by 1 + correlation * the pair's weight in the other channels, each of
    # those times its entry of `repeat_scales`.
    correlation: float = 0.0
    repeat_scales: tuple[float, ...] = ()
    hiding: int | None = None  # a seed: a share HELD_OUT of the node pairs loses its edges

    def __call__(self, block: Block) -> Block:
        if self.threshold is not None:
            if self.threshold > 0:
                block = convert.keep_entries(block, abs(convert.weights_of(block)) > self.threshold)
            block = block._replace(weights=NO_WEIGHTS)
        if self.left_out:
            kept = np.unpackbits(np.frombuffer(self.left_out, np.uint8)) == 0
            _, rows, columns, _ = convert.to_entries(block)
            block = convert.keep_entries(block, kept[rows] & kept[columns])
        if self.thinning:
            block = self.thinning(block)
        if self.split_signs:
            channels, rows, columns, weights = convert.to_entries(block)
            signed = 2 * channels + (weights < 0)
            block = convert.from_entries(
                block.start, block.stop, signed, rows, columns, abs(weights)
            )
        if self.log_knees:
            block = block._replace(weights=reweighting.saturated(block, np.array(self.log_knees)))
        if self.correlation:
            args = np.array(self.repeat_scales), self.correlation, 1 + self.split_signs
            block = block._replace(weights=reweighting.discounted(block, *args))
        if self.hiding is not None:
            _, rows, columns, _ = convert.to_entries(block)
            luck = hashing.pair_uniforms(self.hiding, rows, columns)
            block = convert.keep_entries(block, luck > HELD_OUT)
        return block

    @property
    def for_new_nodes(self) -> Reweighting:
        """The same, without what was measured node by node."""
        return replace(
            self, left_out=b"", thinning=self.thinning and Thinning(self.thinning.counts)
        )

    def __bool__(self) -> bool:
        return self != Reweighting()
