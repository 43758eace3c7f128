"""Writing kept/ from the input's own files, on the executors, so that no value has to fit a type of Spark's."""
