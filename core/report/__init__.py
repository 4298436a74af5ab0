"""The report of a run: a self-contained HTML page, and Markdown for Prefect."""
