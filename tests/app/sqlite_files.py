"""Read all that SQLite has on the disk, to see what a deletion has left."""


def bytes_of_sqlite(path):
    return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))
