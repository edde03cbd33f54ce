"""The tables, words and pictures of a calibration."""
