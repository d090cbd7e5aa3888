"""Models of ratings and purchases."""
