"""File formats: tables, recordings, checkpoints, films, exports and charts."""
