"""The weights that a result or a store was made with."""

import json
from typing import TYPE_CHECKING

from neardup.errors import InputError
from neardup.io.fs import filesystem_for
from neardup.methods.text.weights import WEIGHTS_FILE, Weights

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def read_weights(spark: "SparkSession | None", folder: str) -> Weights:
    """Read the weights of a result, which holds them as a file, or of a store, whose latest manifest names them."""
    files = filesystem_for(spark, folder)
    path, commits = f"{files.qualify(folder)}/{WEIGHTS_FILE}", f"{files.qualify(folder)}/commits"
    if files.is_folder(commits):
        manifests = sorted(name for name in files.children(commits) if name.removesuffix(".json").isdigit())
        if manifests and (name := json.loads(files.read_bytes(f"{commits}/{manifests[-1]}"))["layout"].get("weights")):
            path = f"{commits}/{name}"
    if not files.is_folder(folder) or not files.exists(path):
        raise InputError(
            f"{folder} holds no weights. --weights takes idf, none, or a result or a store that was made with weights."
        )
    return Weights.from_bytes(files.read_bytes(path), folder)
