"""Which arm is best, and may the experiment stop? One answer for logs, agents and simulations."""
