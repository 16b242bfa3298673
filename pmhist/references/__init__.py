"""Reference densities: the kinds users may pass, and the built-in families."""
