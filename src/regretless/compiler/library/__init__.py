"""Functions of NumPy and SciPy, written again in the plain Python that compiles. `libraries` registers them.

Each has the name and the arguments of the one that it stands for.
"""
