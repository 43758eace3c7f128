"""CSV, TSV and workbooks: tables of cells under a header."""
