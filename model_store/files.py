"""Store files by their SHA-256.

They are kept in parts, so that any size takes the same memory to write or read.
"""

import hashlib
import io
import re
import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import is_dataclass
from datetime import timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa

from model_store import sqlite
from model_store.database import Database, insert_if_absent
from model_store.errors import Conflict, NotFound, Unavailable
from model_store.formats import ModelSnapshot
from model_store.tables import advice, calibrations, file_parts, files, jobs, models, now, revisions, variants

PART_BYTES = 2**20
ABANDONED_AFTER = timedelta(days=1)
# Advice is committed within seconds of its making, and never later than this.
LONGEST_UNCOMMITTED = timedelta(minutes=15)
# An upload leaves this much of SQLite's disk free. On a full disk, not even its own parts could be deleted.
RESERVED_BYTES = 16 * 2**20


class StoredFile(NamedTuple):
    id: str
    size: int
    upload_id: str
    name: str | None


class Upload:
    """A file that is being uploaded.

    Each part is a transaction of its own, so other writers never wait long.

    Nobody sees the file before `finish`. Call `close` in any case.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._id = secrets.token_hex(16)
        self._hash = hashlib.sha256()
        self._pending = bytearray()
        self._parts = 0
        self.size = 0

    def write(self, content: bytes | bytearray) -> None:
        self._hash.update(content)
        self.size += len(content)
        self._pending += content
        while len(self._pending) >= PART_BYTES:
            self._store_part()

    def end(self) -> None:
        """Store the last part."""
        if self._pending:
            self._store_part()

    def finish(self, connection: sa.Connection, name: str | None = None) -> StoredFile:
        """Make the file visible, and return it. Run in a transaction, after `end`.

        A `name` replaces the one that the same content had before.
        """
        file_id = self._hash.hexdigest()
        changes = {"is_provisional": False} | ({"name": name} if name else {})
        # This locks the row of content that is stored already, or adds it anew if it was just deleted.
        while not connection.execute(files.update().filter_by(id=file_id).values(changes)).rowcount:
            insert_if_absent(connection, files, id=file_id, size=self.size, upload_id=self._id)
        return find_file(connection, file_id)

    def close(self) -> None:
        """Remove the parts of an upload that broke off, or whose content was already stored."""
        try:
            _drop_unclaimed_parts(self._database, file_parts.c.upload_id == self._id)
        except Unavailable:
            self._database.broken_uploads.add(self._id)

    def _store_part(self) -> None:
        if self._database.is_sqlite and self._database.read(sqlite.free_bytes) < RESERVED_BYTES:
            raise Unavailable("database_unavailable", "The database's disk has no room for this file.")
        part = {"upload_id": self._id, "number": self._parts, "content": self._pending[:PART_BYTES]}
        self._database.write(lambda connection: connection.execute(file_parts.insert(), part))
        del self._pending[:PART_BYTES]
        self._parts += 1


class _PartReader(io.RawIOBase):
    """A stream over a stored file. It holds one part at a time, and no connection between reads."""

    def __init__(self, database: Database, file: StoredFile, on_part: Callable[[], object]) -> None:
        self._database, self._file, self._on_part = database, file, on_part
        self._position = 0
        self._number, self._part = -1, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._file.size:
            return 0
        number, start = divmod(self._position, PART_BYTES)
        if number != self._number:
            self._on_part()
            self._number, self._part = number, self._database.read(_read_part, self._file, number)
        piece = memoryview(self._part)[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)


def store_file(database: Database, content: bytes) -> StoredFile:
    database.transact(add_file, content)
    return database.read(find_file, file_id_of(content))


def open_file(
    database: Database, file_id: str, on_part: Callable[[], object] = lambda: None
) -> io.BufferedReader:
    """Return a seekable binary stream over a stored file. It calls `on_part` before it fetches a part."""
    return io.BufferedReader(_PartReader(database, database.read(find_file, file_id), on_part), PART_BYTES)


def read_file(database: Database, file_id: str) -> bytes:
    with open_file(database, file_id) as stream:
        return stream.read()


def find_file(connection: sa.Connection, file_id: str, field: str = "") -> StoredFile:
    """Return a stored file. If there is none, the error names `field` as the request's field at fault."""
    query = sa.select(files.c.id, files.c.size, files.c.upload_id, files.c.name).where(files.c.id == file_id)
    if (row := connection.execute(query).first()) is None:
        raise missing_file(field)
    return StoredFile(*row)


def bytes_of(connection: sa.Connection, snapshot: ModelSnapshot) -> int:
    """Return the size of a snapshot's files together."""
    sizes = connection.scalars(sa.select(files.c.size).where(files.c.id.in_(file_ids_in(snapshot))))
    return sum(sizes)


def hold_files(connection: sa.Connection, file_ids: Collection[str]) -> bool:
    """Return whether all of these files exist, and lock them until the transaction ends."""
    query = sa.select(files.c.id).where(files.c.id.in_(file_ids)).with_for_update(read=True, key_share=True)
    return set(connection.scalars(query)) == set(file_ids)


def file_ids_in(params: object) -> set[str]:
    """Return the files that a job's parameters name, in snapshots and in `*file_id` fields."""
    if isinstance(params, ModelSnapshot):
        return {params.file_id, *(file_id for file_id, _ in params.hedged)}
    fields = vars(params) if is_dataclass(params) else {}
    named = {value for name, value in fields.items() if name.endswith("file_id") and value}
    return named.union(*map(file_ids_in, fields.values()))


def delete_file(
    database: Database, file_id: str, commit: Callable[[sa.Connection], object] | None = None
) -> None:
    """Delete a file that nothing relies on. `commit` makes other writes in the same transaction."""
    file, recently = database.read(find_file, file_id), now() - LONGEST_UNCOMMITTED
    # Reading all advice takes long, so it is read here. Only the newest is read again while other writers
    # wait.
    database.read(_require_no_job, file_id)
    database.read(_require_unhedged, file_id)

    def delete(connection: sa.Connection) -> None:
        # The deletion waits for every transaction that holds the file, so the checks after it see what those
        # stored.
        try:
            connection.execute(files.delete().where(files.c.id == file_id))
        except sa.exc.IntegrityError:
            raise Conflict(
                "file_in_use", "A model or a variant cites this file. Delete that first."
            ) from None
        _require_no_job(connection, file_id)
        _require_unhedged(connection, file_id, advice.c.created_at > recently)
        _require_no_kept_promise(connection, file_id)
        _require_no_logo(connection, file_id)
        if commit:
            commit(connection)

    database.transact(delete)
    _drop_unclaimed_parts(database, file_parts.c.upload_id == file.upload_id)


def sweep_uploads(database: Database) -> None:
    """Remove the parts that a crash left behind."""
    _drop_unclaimed_parts(database, file_parts.c.created_at < now() - ABANDONED_AFTER)


def drop_provisional_files(database: Database) -> None:
    """Remove the files that failed or cancelled jobs left.

    It waits until no job is under way, since one may have made the very same files.
    """
    is_left = files.c.is_provisional & ~sa.exists().where(jobs.c.ended_at.is_(None))
    query = sa.select(files.c.id, files.c.upload_id).where(is_left)
    for file_id, upload_id in database.read(lambda connection: connection.execute(query).all()):
        database.write(sa.Connection.execute, files.delete().where(files.c.id == file_id, is_left))
        _drop_unclaimed_parts(database, file_parts.c.upload_id == upload_id)


def drop_broken_uploads(database: Database) -> None:
    """Remove the parts of the uploads that were closed while the database could not write."""
    for upload_id in list(database.broken_uploads):
        _drop_unclaimed_parts(database, file_parts.c.upload_id == upload_id)
        database.broken_uploads.discard(upload_id)


def missing_file(field: str = "") -> NotFound:
    return NotFound("file_not_found", "No file has this id. Upload it with POST /v1/files.", field)


def _require_no_job(connection: sa.Connection, file_id: str) -> None:
    """Refuse to delete a file that a queued or running job uses.

    Check this before the others, since a job that ends meanwhile has stored its results by then.
    """
    uses = jobs.c.status.in_(("queued", "running")), jobs.c.params.contains(f'"{file_id}"')
    if job_id := connection.scalar(sa.select(jobs.c.id).where(*uses).limit(1)):
        raise Conflict("file_in_use", f"The job {job_id} uses this file. Wait for its end, or cancel it.")


def _require_unhedged(connection: sa.Connection, file_id: str, *among: sa.ColumnElement[bool]) -> None:
    """Refuse to delete a file that stored advice is hedged against, even long after its variant was deleted.

    No column holds these files, so the stored JSON is searched.
    """
    in_hedged = advice.c.body.contains(f'{{"file_id":"{file_id}","weight":', autoescape=True)
    if connection.scalar(sa.select(advice.c.id).where(*among, in_hedged).limit(1)):
        raise Conflict("file_in_use", "Stored advice lists this file in `hedged`. Delete that advice first.")


def _require_no_logo(connection: sa.Connection, file_id: str) -> None:
    """Refuse the logo of a model's present revision. Letters that were issued have their own copy."""
    is_present = (revisions.c.model_id == models.c.id) & (revisions.c.number == models.c.revision_number)
    has_it = revisions.c.definition.contains(f'"logo_file_id": "{file_id}"', autoescape=True)
    if model_id := connection.scalar(sa.select(models.c.id).where(is_present, has_it).limit(1)):
        raise Conflict(
            "file_in_use", f"This is the logo of the model {model_id}. Take it out of creditor first."
        )


def _require_no_kept_promise(connection: sa.Connection, file_id: str) -> None:
    has_promise = models.c.defaults["target_validity"].as_float().is_not(None)
    keeping = sa.select(models.c.id).where(models.c.defaults["keep_promise"].as_boolean(), has_promise)
    for model_id in connection.scalars(keeping).all():
        if file_id in tables_for_renewal(connection, model_id, with_candidates=True):
            message = (
                f"The model {model_id} keeps its promise with this table. Switch keep_promise off first."
            )
            raise Conflict("file_in_use", message)


def tables_for_renewal(
    connection: sa.Connection, model_id: str, *, with_candidates: bool = False
) -> set[str]:
    """Return the tables that renewing a model's promise needs: its calibration's and its refits'.

    The candidates are the tables of newer calibrations, such as that of a variant which is about to go live.
    """
    kept = connection.scalar(sa.select(models.c.kept_promise).filter_by(id=model_id))
    refits = sa.select(variants.c.refit).filter_by(model_id=model_id).where(variants.c.weight > 0)
    found = {refit.recipe.file_id for refit in connection.scalars(refits) if refit}
    if with_candidates:
        newer = calibrations.c.model_id == model_id, calibrations.c.id > (kept.calibration_id if kept else "")
        for params in connection.scalars(sa.select(jobs.c.params).join(calibrations).where(*newer)):
            found.update(re.findall(r'"file_id":"(\w+)"', params))
    return found | ({kept.file_id} if kept else set())


def _read_part(connection: sa.Connection, file: StoredFile, number: int) -> bytes:
    query = sa.select(file_parts.c.content).filter_by(upload_id=file.upload_id, number=number)
    if (content := connection.scalar(query)) is None:
        raise missing_file()
    return content


def _drop_unclaimed_parts(database: Database, condition: sa.ColumnElement[bool]) -> None:
    unclaimed = file_parts.c.upload_id.not_in(sa.select(files.c.upload_id))
    query = sa.select(file_parts.c.upload_id, file_parts.c.number).where(condition, unclaimed)
    for upload_id, number in database.read(lambda connection: connection.execute(query).all()):
        database.write(
            sa.Connection.execute, file_parts.delete().filter_by(upload_id=upload_id, number=number)
        )


def file_id_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def add_file(connection: sa.Connection, content: bytes, *, is_provisional: bool = False) -> None:
    """Store a file as part of a transaction, so that it exists only if that commits.

    A provisional file is removed again, unless its job calls `keep_files` before it ends.
    """
    upload_id = secrets.token_hex(16)
    row = {"id": file_id_of(content), "size": len(content), "upload_id": upload_id}
    if insert_if_absent(connection, files, **row, is_provisional=is_provisional):
        for number, start in enumerate(range(0, len(content), PART_BYTES)):
            part = {"upload_id": upload_id, "number": number, "content": content[start : start + PART_BYTES]}
            connection.execute(file_parts.insert(), part)


def keep_files(connection: sa.Connection, file_ids: Sequence[str]) -> None:
    connection.execute(files.update().where(files.c.id.in_(file_ids)).values(is_provisional=False))
