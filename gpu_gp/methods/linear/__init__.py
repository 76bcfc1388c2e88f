"""Linear GP on a register machine."""
