"""From fitted models to lists and answers."""
