"""Tables, terminal, plots and report. Formats values; computes none."""
