"""Near-duplicate search in one process, on the kernels that the Spark jobs use. Nothing here needs Spark."""

from neardup.index.functions import estimate_jaccard, jaccard, signature
from neardup.index.index import Index

__all__ = ["Index", "estimate_jaccard", "jaccard", "signature"]
