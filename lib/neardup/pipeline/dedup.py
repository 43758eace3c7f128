"""The stages of `dedup`, which a store also runs on the rows that a batch reaches."""

from neardup.stages.candidates import Candidates, find_candidates
from neardup.stages.cluster import cluster
from neardup.stages.decide import Order, Verdicts, decide, keep_one_per_cluster
from neardup.stages.search import Corpus, Search
from neardup.stages.skew.hot_buckets import links_for_clusters
from neardup.stages.verify import verify


def find_duplicates(search: Search, corpus: Corpus, order: Order, one_per_cluster: bool) -> tuple[Verdicts, Candidates]:
    candidates = find_candidates(search, [corpus])
    verified = verify(search, candidates, [corpus], links_for_clusters)
    clusters = cluster(search, verified, corpus)
    verdicts = decide(search, clusters, corpus, order)
    if one_per_cluster:
        verdicts = keep_one_per_cluster(search.workspace, verdicts, corpus)
    return verdicts, candidates
