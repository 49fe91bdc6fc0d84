import html
import shutil

import numpy as np
import pytest

import dmlsbm
from dmlsbm.engine.job import Job

MARKUP = "<script>document.title = 'run'</script><img src=x>"
BLOCKS = 0.02 + 0.5 * np.array([np.eye(3), np.eye(3)[::-1]])


@pytest.fixture(scope="module")
def marked_up():
    """A fit whose every name is markup, with its annotations."""
    network, truth = dmlsbm.simulate([30, 25, 20], BLOCKS, random_state=0)
    nodes = [f"{MARKUP}{node}" for node in range(75)]
    layers = [network.layer(0), network.layer(1)]
    network = dmlsbm.Network.from_layers(layers, nodes, [MARKUP, "{{ 1 / 0 }}"])
    model = dmlsbm.MultilayerSBM(random_state=0).fit(network)
    return network, model, {MARKUP: np.array(nodes)[truth == 1]}


@pytest.fixture(scope="module")
def page(marked_up):
    network, model, sets = marked_up
    command = f"dmlsbm cluster 'https://ana:hunter2@host/edges.csv?key=hunter3' {MARKUP}"
    return dmlsbm.render_report(network, model, annotations=sets, command=command)


def test_the_page_tells_of_the_fit_and_keeps_secrets(page):
    for words in "K=3 was chosen", "25 of 25", "nothing significant", "https://host/edges.csv":
        assert words in page
    assert page.count('<img src="data:image/png') == page.count("<img") == 8
    assert "<script" not in page
    assert "hunter" not in page


@pytest.mark.system
def test_a_browser_finds_no_error_and_asks_for_nothing(page, tmp_path):
    browsers = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    (path := tmp_path / "report.html").write_text(page, encoding="utf-8")
    messages, requests = [], []
    with browsers.sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        tab.on("console", lambda message: messages.append(message.text))
        tab.on("pageerror", lambda error: messages.append(error.message))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(path.as_uri())
        assert tab.title() != "run"
        assert tab.locator(".name").first.inner_text().startswith(MARKUP)
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        tab.set_viewport_size({"width": 400, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= 400
    assert (messages, requests) == ([], [path.as_uri()])


def test_the_settings_repeat_the_run(marked_up, tmp_path):
    network = marked_up[0]
    model = dmlsbm.MultilayerSBM(2, layer_weights=np.array([1, 2]), random_state=5).fit(network)
    dmlsbm.write_report(network, model, tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    again = eval(html.unescape(text.partition("<pre>")[2].partition("</pre>")[0]))
    assert (again.n_clusters, again.layer_weights, again.random_state) == (2, [1, 2], 5)
    np.testing.assert_array_equal(again.labels_, model.labels_)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model", "directed", "images"),
    [
        (dmlsbm.MultilayerSBM(1, layers=0), False, 5),
        (dmlsbm.MultilayerSBM(2, method="weighted-sum"), False, 7),
        (dmlsbm.MultilayerSBM(3, directions="separate"), True, 5),
        (dmlsbm.DynamicSBM(3), True, 5),
    ],
)
def test_every_kind_of_fit_has_a_report(model, directed, images):
    network, _ = dmlsbm.simulate([30, 25, 20], BLOCKS, directed=directed, random_state=0)
    layers = [np.pad(sign * network.layer(at).toarray(), (0, 2)) for at, sign in enumerate([1, -2])]
    network = dmlsbm.Network.from_layers(layers, directed=directed)
    page = dmlsbm.render_report(network, model.set_params(random_state=0).fit(network))
    assert page.count("<img") == images
    assert "2 isolated nodes" in page


def test_reprs_escape_names_and_compute_nothing(marked_up, monkeypatch):
    network, model, _ = marked_up
    lazy, _ = dmlsbm.simulate([30, 25, 20], BLOCKS, lazy=True, random_state=0)
    monkeypatch.delattr(Job, "run")
    assert "75 nodes" in lazy._repr_html_()
    for shown in network._repr_html_(), model._repr_mimebundle_()["text/html"]:
        assert "&lt;script&gt;" in shown
        assert "<script" not in shown
    assert "DynamicSBM" in dmlsbm.DynamicSBM()._repr_html_()
