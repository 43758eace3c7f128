"""Local mode's parent of the Python workers: PySpark's own, after loading once what every worker would load."""

import gc
import sys

if __name__ == "__main__":
    # Spark puts PySpark first as a zip of sources, which every process would compile. The installed one is the same.
    sys.path = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    from pyspark.daemon import manager

    if sys.platform == "linux":  # elsewhere it is not safe to fork once native libraries are loaded
        gc.disable()
        import pyspark.worker  # noqa: F401
        from numba.core.registry import cpu_target

        import neardup.stages.decide  # noqa: F401

        cpu_target.target_context.refresh()
        gc.freeze()  # PySpark collects garbage after every task, and need not look at all this again
        gc.enable()
    manager()
