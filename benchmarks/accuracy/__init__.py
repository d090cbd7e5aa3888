"""Each module yields results from `measure(seeds)`."""
