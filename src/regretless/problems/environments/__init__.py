"""Problems whose dynamics are written as plain Python, one a file."""
