"""The mathematics on plain arrays, and the one door through which samples enter."""
