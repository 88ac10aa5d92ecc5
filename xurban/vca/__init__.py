"""The automaton on parcels: fitting, stepping and scoring."""
