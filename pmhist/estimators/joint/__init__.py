"""The estimators for samples of shape ``(n, d)``; the public functions dispatch here."""
