"""Square tables, written as R's write.csv writes them."""

import csv


def write_matrix(path, values, labels=None):
    labels = list(range(len(values))) if labels is None else labels
    with path.open("w", newline="") as file:
        rows = ([label, *row] for label, row in zip(labels, values.tolist(), strict=True))
        csv.writer(file).writerows([["", *labels], *rows])
    return path
