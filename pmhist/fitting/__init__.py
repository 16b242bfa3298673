"""The automatic estimates: a reference made for the sample, and the cells that it still needs."""
