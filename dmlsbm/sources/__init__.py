"""Where networks come from and go to: matrices, files, the store and the simulator."""
