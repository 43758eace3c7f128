"""Delta and Iceberg tables: reading one version, what was appended since another, and writing in one commit."""
