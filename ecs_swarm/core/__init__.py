"""The ECS plumbing: columns, tables, esper contexts and settings. It knows nothing of fish."""
