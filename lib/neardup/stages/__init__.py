"""The stages of a search, which are the same for every method. pipeline/ calls them in this order:

1. sign.py: a Pandas UDF gives each row a digest, band keys and a sketch.
2. buckets.py: band keys are exploded, and rows that share one form a bucket.
3. candidates.py: buckets are merged and split by their sketches, and self-joined into candidate pairs.
4. verify.py: the candidates' values are read again and measured exactly. A pair that passes is a link.
5. cluster.py: the connected components of the links are the clusters.
6. decide.py: each row of a cluster is kept, or dropped for a kept row that it is linked to.

A stage sizes its own shuffles, saves what it found, and counts it.
"""
