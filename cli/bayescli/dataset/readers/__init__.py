"""One reader for each kind of file. Each has `read(path, source) -> Cells`."""
