"""Find the table in a file: its dialect, its header, and the titles and footnotes around its rows."""
