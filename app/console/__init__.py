"""The web console of `up`: what needs a person, and the decisions that settle it."""
