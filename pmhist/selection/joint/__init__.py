"""Selection for samples of shape ``(n, d)``; `select` and `fit` dispatch here."""
