"""What programs are scored on: cases, targets and loss."""
