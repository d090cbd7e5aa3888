"""Each module yields results from `measure(repeats)`."""
