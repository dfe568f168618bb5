"""`python -m regretless`."""

from regretless.cli.main import main

main()
