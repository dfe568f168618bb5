"""Logged decisions: reading them, valuing fixed policies on them, and replaying learning rules."""
