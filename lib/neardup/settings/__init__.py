"""The one definition of every option, for flags, TOML and Python alike."""
