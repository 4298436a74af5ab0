"""The HTTP service over the live models."""
