import random

import networkx

from neardup.engine.sizing import Counted
from neardup.io.workspace import Workspace
from neardup.stages import cluster as stage


def test_contraction_of_a_graph_too_large_for_one_task_agrees_with_networkx(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(stage, "MOST_EDGES_A_TASK", 300)
    shapes = [networkx.path_graph(1500), networkx.star_graph(300), networkx.gnm_random_graph(1500, 800, seed=1)]
    graph = networkx.disjoint_union_all(shapes)
    graph = networkx.relabel_nodes(graph, dict(zip(graph, random.Random(1).sample(range(2**62), len(graph)))))
    edges = spark.createDataFrame(list(graph.edges), "node long, partner long")

    labels = stage.labels_of(
        stage.components(Workspace(spark, str(tmp_path)), Counted(edges, len(graph.edges)))
    ).collect()
    found = networkx.utils.groups(dict(labels)).values()
    assert len(list(tmp_path.glob("merged-*"))) >= 2 and len(labels) == len(dict(labels))
    assert sorted(map(sorted, found)) == sorted(
        sorted(nodes) for nodes in networkx.connected_components(graph) if len(nodes) > 1
    )
