"""From findings to the page, the review sheet and terminal text. No Spark job runs here."""
