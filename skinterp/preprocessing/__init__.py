"""Features and anchors. The public names are offered by the top-level package."""
