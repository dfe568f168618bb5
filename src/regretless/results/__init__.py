"""What `simulate` returns, and how it is drawn and saved."""
