def plot(rows: list[str]) -> None:
    """Prints each row
    on a line # of its own."""
    for row in rows:  # in order
        print(row)
