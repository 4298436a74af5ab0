"""What a run tells people: a self-contained page, and Markdown for Prefect."""
