"""Writes a problem, and the convex subproblem that `sca` makes of it, as LaTeX for a paper."""
