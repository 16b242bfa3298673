"""Arrays, locating, piecewise polynomials and splines: nothing here knows of densities."""
