"""From the bytes of one file to Arrow tables, without Spark. This runs on executors."""
