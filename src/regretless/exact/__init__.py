"""Dynamic programming: the exact values and best policies of known problems."""
