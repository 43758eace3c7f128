"""The hot search and the sweep, without Spark, so that many shapes and every chunk size can be tried."""

import random

import networkx
import numpy as np
import pyarrow as pa
import pytest

from neardup.kernels.core.ragged import to_arrow
from neardup.kernels.search.spanning import connecting_links
from neardup.methods import build_method
from neardup.settings.comparison import Comparison
from neardup.settings.methods import Shape
from neardup.stages.sweep import sweep_clusters
from tests import reference


@pytest.mark.parametrize("seed", range(24))
def test_a_spanning_forest_and_features_give_the_verdicts_of_all_links(seed):
    chance = random.Random(seed)
    threshold, most_links = chance.choice([0.5, 0.8, 0.9]), chance.choice([0, 40, 10**5])
    method = build_method(Comparison.of(threshold=threshold, recall=0.9999999), Shape.TEXT)
    texts = dict(enumerate(filter(None, reference.tangled_texts(chance, 150))))
    graph = reference.link_graph(texts, threshold)
    distinct = list(dict.fromkeys(texts.values()))
    words = method.features(pa.array(distinct)).words
    links, complete = connecting_links(method.comparable(words, *method.sign(words)), most_links, 10**9)

    between_nodes = reference.link_graph(dict(enumerate(distinct)), threshold)
    found = networkx.Graph(zip(links.a.tolist(), links.b.tolist()))
    assert all(between_nodes[a][b]["similarity"] == score for a, b, score in zip(*links))
    assert sorted(map(sorted, networkx.connected_components(found))) == sorted(
        map(sorted, networkx.connected_components(between_nodes))
    )
    assert len(links.a) == len(between_nodes.edges) if complete else networkx.is_forest(found)

    listed, rows, features = [], [], to_arrow(words).to_pylist()
    for members in sorted(networkx.connected_components(graph), key=min):
        name, nodes = min(members), {distinct.index(texts[row]) for row in members}
        listed += [(name, a, b, score) for a, b, score in zip(*links) if a in nodes]
        for row in sorted(members):
            node = distinct.index(texts[row])
            rows.append((name, node, row, name, len(members), None if complete else features[node]))
    listed = pa.table(list(zip(*listed)), ["component", "node", "partner", "score"])
    rows = pa.table(list(zip(*rows)), ["component", "node", "id", "cluster_id", "cluster_size", "features"])
    rows = rows.set_column(5, "features", rows["features"].cast(pa.binary()))

    def chunks(size):
        begun = []
        for start in range(0, len(rows), size):
            some = rows.slice(start, size)
            new = np.setdiff1d(some["component"], begun)
            begun += new.tolist()
            yield [listed.filter(np.isin(listed["component"], new)), some]

    decided = pa.Table.from_batches(sweep_clusters(chunks(chance.choice([1, 7, 1000])), method, 10**9))
    result = decided.append_column("similarity", decided["score"]).to_pylist()

    assert reference.as_verdicts(result) == reference.verdicts(graph)
    pairs = [
        (row["id"], other) for row in result for other in (*row["others"], row["duplicate_of"]) if other is not None
    ]
    assert len(set(pairs)) == len(pairs) and all(graph.has_edge(*pair) for pair in pairs)
    assert networkx.number_connected_components(networkx.Graph(pairs)) == networkx.number_connected_components(graph)
    assert np.isin(list(graph), pairs).all()
