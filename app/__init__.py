"""Ways in: the command line, the embedded Prefect server and the HTTP service."""
