"""The hot search and the sweep, without Spark, so that many shapes and every chunk size can be tried."""

import random

import networkx
import numpy as np
import pyarrow as pa
import pytest

from neardup.kernels.hot import connecting_links
from neardup.kernels.ragged import to_arrow
from neardup.methods import Shape, build_method
from neardup.settings.likeness import Likeness
from neardup.stages import batches, decide
from tests import reference


@pytest.mark.parametrize("seed", range(24))
def test_a_spanning_forest_and_features_give_the_verdicts_of_all_links(monkeypatch, seed):
    chance = random.Random(seed)
    threshold, most_links = chance.choice([0.5, 0.8, 0.9]), chance.choice([0, 40, 10**5])
    method = build_method(Likeness.of(threshold=threshold, recall=0.9999999), Shape.TEXT)
    texts = dict(enumerate(filter(None, reference.tangled_texts(chance, 150))))
    graph = reference.link_graph(texts, threshold)
    distinct = list(dict.fromkeys(texts.values()))
    words = method.features(pa.array(distinct)).words
    links, complete = connecting_links(method.signed_rows(words), most_links, 10**9)

    between_nodes = reference.link_graph(dict(enumerate(distinct)), threshold)
    found = networkx.Graph(zip(links.a.tolist(), links.b.tolist()))
    assert all(between_nodes[a][b]["similarity"] == score for a, b, score in zip(*links))
    assert sorted(map(sorted, networkx.connected_components(found))) == sorted(
        map(sorted, networkx.connected_components(between_nodes))
    )
    assert len(links.a) == len(between_nodes.edges) if complete else networkx.is_forest(found)

    lines, features = [], to_arrow(words).to_pylist()
    for members in networkx.connected_components(graph):
        name, nodes = min(members), {distinct.index(texts[row]) for row in members}
        lines += [
            {"component": name, "node": a, "partner": b, "score": score} for a, b, score in zip(*links) if a in nodes
        ]
        for row in sorted(members):
            node = distinct.index(texts[row])
            cluster = {"component": name, "cluster_id": name, "cluster_size": len(members)}
            lines.append(
                cluster | {"node": node, "row": row, "id": row, "features": None if complete else features[node]}
            )
    kinds = {"score": pa.float64(), "features": pa.binary()}
    table = pa.Table.from_pylist(lines, pa.schema([(name, kinds.get(name, pa.int64())) for name in decide.SWEPT]))
    monkeypatch.setattr(batches, "CHUNK_BYTES", chance.choice([1, 5000, 10**9]))
    decided = decide._decide_partition(iter(table.to_batches(7)), method, 10**9)
    result = pa.Table.from_batches(decided).rename_columns({"score": "similarity"}).to_pylist()

    assert reference.as_verdicts([line for line in result if line["keep"] is not None]) == reference.verdicts(graph)
    pairs = [(line["id"], line["duplicate_of"]) for line in result if line["duplicate_of"] is not None]
    assert len(set(pairs)) == len(pairs) and all(graph.has_edge(*pair) for pair in pairs)
    assert networkx.number_connected_components(networkx.Graph(pairs)) == networkx.number_connected_components(graph)
    assert np.isin(list(graph), pairs).all()
