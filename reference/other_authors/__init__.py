"""Optima that other authors computed. docs/background/published-values.md gives the sources."""
