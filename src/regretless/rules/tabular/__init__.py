"""Rules for problems with states, one algorithm a file."""
