"""Arrays, locating, piecewise polynomials, roots and splines: nothing here knows of densities."""
