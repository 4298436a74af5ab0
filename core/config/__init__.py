"""What a user can set. One model serves the flags, a pipeline file and the Prefect form."""
