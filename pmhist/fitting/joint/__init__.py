"""References in several dimensions: those users give, and the parts that `fit` builds them from."""
