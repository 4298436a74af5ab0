"""For each kind of model: how its live version is checked on a new batch."""
