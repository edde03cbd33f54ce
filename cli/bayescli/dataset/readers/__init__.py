"""One reader for each kind of file. `formats` chooses among them."""
