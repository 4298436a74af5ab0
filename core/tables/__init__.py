"""From cells as people wrote them to typed columns, and from typed columns to model features."""
