"""The reference that `fit` builds when it is given none: an average of many quick fits."""
