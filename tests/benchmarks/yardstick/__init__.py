"""The 28 Berlinet-Devroye densities, the peers, and the L1 comparison."""
