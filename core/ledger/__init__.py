"""The ledger: what was decided about each version of each row, so that no row is judged twice."""
