"""Pure functions and estimators: results depend only on their arguments."""
