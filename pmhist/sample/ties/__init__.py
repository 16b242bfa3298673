"""The one reading of a column's ties: a mixture of recording precisions, plus point masses."""
