"""Edge lists for the tests of the table readers."""


def written(folder, text, name="edges.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def ties(network):
    """The weight of each (layer, node, node)."""
    found = {}
    for layer, name in enumerate(network.layer_names):
        entries = network.layer(layer).tocoo()
        ends = zip(network.nodes[entries.row], network.nodes[entries.col], strict=True)
        for (a, b), weight in zip(ends, entries.data.tolist(), strict=True):
            if network.directed or a < b:
                found[name, a, b] = weight
    return found
