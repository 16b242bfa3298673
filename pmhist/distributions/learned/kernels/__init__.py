"""Compiled loops for `Learned`, each with its gradient, as `pmhist.ops.fused.Fused` calls them.

A name that begins with ``of_`` is a gradient: that of the cotangents times the outputs. The loops
over rows end with the same arguments, which `op.RowLoop` lists, and then the cotangents.
"""
