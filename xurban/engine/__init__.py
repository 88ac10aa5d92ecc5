"""Scoring, selection and the step graph. The engine knows no model by name."""
