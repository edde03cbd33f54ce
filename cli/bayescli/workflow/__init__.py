"""The steps in order, the cache, and fits run side by side."""
