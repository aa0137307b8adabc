"""The registry, a package for each task, and what the commands do with any task."""
