"""Scene files: reading them, checking them, loading their plugins and building their worlds."""
