"""Plain-Python answers that share no code with the package. Texts here are words joined by single spaces."""

from itertools import combinations

import networkx


def words(first, end):
    return " ".join(f"w{number}" for number in range(first, end))


def shingles(text, width=5):
    tokens = (text or "").split()
    return set(zip(*(tokens[shift:] for shift in range(min(width, len(tokens))))))


def jaccard(a, b):
    return len(a & b) / len(a | b) if a and b else 0.0


def link_graph(texts, threshold=0.8, width=5):
    sets = {row: shingles(text, width) for row, text in texts.items()}
    graph = networkx.Graph()
    for a, b in combinations(sets, 2):
        if (similarity := jaccard(sets[a], sets[b])) >= threshold:
            graph.add_edge(a, b, similarity=similarity)
    return graph


def verdicts(graph, keep_order=None, arrival=None):
    """id -> (cluster_id, cluster_size, keep, duplicate_of, similarity)"""
    found = {}
    for members in networkx.connected_components(graph):
        kept, name = [], min(members, key=arrival)
        for row in sorted(members, key=keep_order):
            keeper = next((other for other in kept if graph.has_edge(row, other)), None)
            if keeper is None:
                kept.append(row)
            similarity = None if keeper is None else graph[row][keeper]["similarity"]
            found[row] = (name, len(members), keeper is None, keeper, similarity)
    return found


def as_verdicts(lines):
    found = {
        line["id"]: tuple(line[name] for name in ("cluster_id", "cluster_size", "keep", "duplicate_of", "similarity"))
        for line in lines
    }
    assert len(found) == len(lines)
    return found


def tangled_texts(random, count):
    """Chains, cliques, copies and strangers, in no order."""
    texts = []
    while len(texts) < count:
        base, kind = random.randrange(4) * 1000, random.random()
        start = base + random.randrange(40)
        if kind < 0.5:
            texts.append(words(start, start + random.randrange(55, 65)))
        elif kind < 0.75:
            texts.append(f"{words(base, base + 60)} x{random.randrange(count)}")
        elif kind < 0.9 and texts:
            texts.append(random.choice(texts))
        else:
            texts.append(random.choice([None, "", f"lone{len(texts)} row", words(start, start + 20)]))
    return texts
