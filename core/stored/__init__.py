"""The stored form of fitted models: JSON and arrays under stable tags, and the migration of earlier formats."""
