"""Anomalies over time: a row is judged against its own entity's recent past and season."""
