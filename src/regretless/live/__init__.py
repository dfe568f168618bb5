"""Agents: a rule with its memory, making real decisions."""
