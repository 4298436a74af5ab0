"""For each kind of model: how a retraining run splits, cleans, selects, fits and scores."""
