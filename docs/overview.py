"""Draw the README's picture: python docs/overview.py"""

import io
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

import dmlsbm

# Each layer pairs the three groups off in its own way, and together they cover every pair once.
patterns = np.array([np.roll(np.eye(3)[::-1], shift, axis=1) for shift in (1, 2, 0)])
network, _ = dmlsbm.simulate([60] * 3, 0.04 + 0.24 * patterns, random_state=0)
model = dmlsbm.MultilayerSBM(random_state=0).fit(network)

layers = [network.layer(layer).toarray() for layer in range(network.n_layers)]
rows = {"as given": np.arange(network.n_nodes), "by group found": np.argsort(model.labels_)}
titles = ["layer 1", "layer 2", "layer 3", "their sum: no groups"]
figure, axes = plt.subplots(2, 4, figsize=(8.4, 4.4), dpi=100, layout="constrained")
for row, (name, order) in zip(axes, rows.items(), strict=True):
    for ax, title, matrix in zip(row, titles, [*layers, sum(layers)], strict=True):
        ax.imshow(matrix[np.ix_(order, order)], cmap="Blues", vmax=1.2, interpolation="nearest")
        ax.set(xticks=[], yticks=[], title=title if name == "as given" else "")
    row[0].set_ylabel(f"nodes {name}", fontsize=12)

png = io.BytesIO()
figure.savefig(png)
picture = Image.open(png).convert("RGB").quantize(16)
picture.save(Path(__file__).parent / "images" / "overview.png", optimize=True)
