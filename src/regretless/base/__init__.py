"""What rules and problems are built on: checked settings, declared tables and seeds."""
