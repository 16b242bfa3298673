"""Compiled loops for what `Learned` computes in every row, each with its gradient.

They take the same arguments: the cotangent of each row's value, two inputs with an entry or a few
for each row, the tilts with a line for each band, and a vector that all rows share. Then come the
value and the gradient in each of those four, to be filled in, and three integer settings. With no
cotangents, only the value is.
"""
