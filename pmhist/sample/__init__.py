"""What users pass: the one door through which samples enter, and the passes over them."""
