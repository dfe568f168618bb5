"""Linear function approximation: tables over states that are backed by weights."""
