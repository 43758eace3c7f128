"""The hash families: from a row's features to its signature and band keys."""
