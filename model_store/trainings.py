"""What a training stores besides its chunks: its examples while it runs, and its files when it succeeds."""

import hashlib
import secrets

import sqlalchemy as sa

from model_store.chunks import LeaseLost
from model_store.database import insert_if_absent
from model_store.files import PART_BYTES
from model_store.jobs import add_chunk, change_active_job
from model_store.tables import file_parts, files, job_chunks

# The step of a chunk that nobody claims. It is swept away with the job's other chunks.
EXAMPLES = "examples"


def keep_examples(connection: sa.Connection, job_id: str, content: bytes) -> None:
    """Run in a transaction. It replaces what an earlier attempt at planning kept."""
    if not change_active_job(connection, job_id, status="running"):
        raise LeaseLost
    connection.execute(job_chunks.delete().filter_by(job_id=job_id, step=EXAMPLES))
    add_chunk(connection, job_id, EXAMPLES, content)


def kept_examples(connection: sa.Connection, job_id: str) -> bytes:
    content = connection.scalar(sa.select(job_chunks.c.content).filter_by(job_id=job_id, step=EXAMPLES))
    if content is None:
        raise LeaseLost
    return content


def file_id_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def add_file(connection: sa.Connection, content: bytes) -> None:
    """Run in a transaction. Unlike an upload, the file is stored only if that transaction commits."""
    upload_id = secrets.token_hex(16)
    if insert_if_absent(connection, files, id=file_id_of(content), size=len(content), upload_id=upload_id):
        for number, start in enumerate(range(0, len(content), PART_BYTES)):
            part = {"upload_id": upload_id, "number": number, "content": content[start : start + PART_BYTES]}
            connection.execute(file_parts.insert(), part)
