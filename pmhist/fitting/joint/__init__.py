"""`fit` for several columns: a normalising flow onto a mixture of normals or Students."""
