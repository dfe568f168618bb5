"""The kinds of problem. To add one, write its `Kind` and list it in `registry.py`."""
