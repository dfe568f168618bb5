"""Learning rules, one algorithm a file."""
