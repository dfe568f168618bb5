"""The `regretless` command, and the experiment files and expressions that it reads."""
