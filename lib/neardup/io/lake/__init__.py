"""Delta and Iceberg tables: reading one version, what changed since another, and writing in one commit."""
