"""Find the branches of a cloud of cells with SAC, after scFocus (Chen, Fu et al., 2025)."""
