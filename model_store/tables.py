"""The tables. A change here needs a migration in alembic/versions."""

import re
import unicodedata
import zlib
from datetime import UTC, datetime

import sqlalchemy as sa

from model_store.encoding import Stored, decode, encode
from model_store.formats import KeptPromise, PromiseWatch, RefitOrigin


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone, and Postgres answers in the connection's."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


class Encoded(sa.TypeDecorator[Stored]):
    """A column that holds a class of `formats` as JSON."""

    impl = sa.Text
    cache_ok = True

    def __init__(self, kind: type[Stored]) -> None:
        super().__init__()
        self.kind = kind

    def process_bind_param(self, value: Stored | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else encode(value).decode()

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Stored | None:
        return decode(self.kind, value) if value else None


class Compressed(sa.TypeDecorator[bytes]):
    impl = sa.LargeBinary
    cache_ok = True

    def process_bind_param(self, value: bytes | None, dialect: sa.Dialect) -> bytes | None:
        return value and zlib.compress(value, 1)

    def process_result_value(self, value: bytes | None, dialect: sa.Dialect) -> bytes | None:
        return value and zlib.decompress(value)


def now() -> datetime:
    return datetime.now(UTC)


# The type of ids and names. They are compared byte by byte, so that SQLite and Postgres sort them alike.
Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

_PADDING = re.compile(r"^[\s\u200b\ufeff]+|[\s\u200b\ufeff]+$")


def plain_reference(reference: str) -> str:
    """Return a reference without invisible differences: padding, and how accents are encoded.

    Case still counts.
    """
    return unicodedata.normalize("NFC", _PADDING.sub("", reference)) or reference


class Reference(sa.TypeDecorator[str]):
    """The lender's id for an applicant. It is stored and looked up in its plain form."""

    impl = sa.Text
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> sa.types.TypeEngine[str]:
        return sa.Text(collation="C" if dialect.name == "postgresql" else None)

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and plain_reference(value)


metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

files = sa.Table(
    "files",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("upload_id", Name, nullable=False, unique=True),
    sa.Column("created_at", Moment, nullable=False, default=now),
    sa.Column("name", sa.Text),
    # True for a file of a job that has not yet succeeded. No client knows of it.
    sa.Column("is_provisional", sa.Boolean, nullable=False, server_default=sa.false()),
)

# Parts arrive before the hash is known, so they belong to an upload, which the file names once it is whole.
file_parts = sa.Table(
    "file_parts",
    metadata,
    sa.Column("upload_id", Name, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("created_at", Moment, nullable=False, default=now),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

models = sa.Table(
    "models",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("etag", Name, nullable=False),
    sa.Column("fingerprint", Name, nullable=False),
    sa.Column("live_variant", Name, nullable=False),
    sa.Column("reference_file_id", Name, sa.ForeignKey("files.id")),
    sa.Column("created_at", Moment, nullable=False, default=now),
    sa.Column("defaults", sa.JSON, nullable=False),
    sa.Column("revision_number", sa.Integer, nullable=False, server_default="1"),
    sa.Column("kept_promise", Encoded(KeptPromise)),
    sa.Column("promise_watch", Encoded(PromiseWatch)),
)

# The foreign key in `models` keeps the present revision's reference file from deletion. Older ones may go.
revisions = sa.Table(
    "revisions",
    metadata,
    sa.Column("model_id", Name, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("equivalent_to", sa.Integer, nullable=False),
    sa.Column("created_at", Moment, nullable=False, default=now),
    sa.Column("reference_file_id", Name),
    sa.Column("parity", sa.JSON),
    sa.Column("definition", sa.Text, nullable=False),
    sa.Column("reference_sample", sa.LargeBinary),
)

variants = sa.Table(
    "variants",
    metadata,
    sa.Column("model_id", Name, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("name", Name, primary_key=True),
    sa.Column("file_id", Name, sa.ForeignKey("files.id"), nullable=False),
    sa.Column("weight", sa.Double, nullable=False),
    sa.Column("search", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False, default=now),
    sa.Column("warnings", sa.JSON, nullable=False, server_default="[]"),
    sa.Column("format", sa.Text, nullable=False, server_default="onnx"),
    sa.Column("refit", Encoded(RefitOrigin)),
    sa.Column("parity", sa.JSON(none_as_null=True)),
    sa.UniqueConstraint("model_id", "name", "file_id"),
)

_KEYED = sa.text("idempotency_key IS NOT NULL")

# `body` is the JSON that the client received. The other columns repeat what queries select by.
advice = sa.Table(
    "advice",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("model_id", Name, nullable=False),
    sa.Column("variant", Name, nullable=False),
    sa.Column("file_id", Name, nullable=False),
    sa.Column("reference", Reference),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.ForeignKeyConstraint(
        ["model_id", "variant", "file_id"], ["variants.model_id", "variants.name", "variants.file_id"]
    ),
    sa.Index(None, "model_id", "id"),
    # Without it, deleting a variant would read all of its model's advice.
    sa.Index(None, "model_id", "variant"),
    sa.Index(None, "reference"),
    # These say who asked, and under which Idempotency-Key. A repeated request gets this record, so one commit
    # does both.
    sa.Column("client", Name),
    sa.Column("idempotency_key", Name),
    sa.Column("fingerprint", Name),
    sa.Index(None, "client", "id"),
    sa.Index(None, "created_at"),
    sa.Index(None, "idempotency_key", unique=True, sqlite_where=_KEYED, postgresql_where=_KEYED),
)

# `model_store.letters.StoredLetter` describes the columns. A letter keeps its advice from being deleted.
letters = sa.Table(
    "letters",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("advice_id", Name, sa.ForeignKey("advice.id"), nullable=False),
    sa.Column("model_id", Name, nullable=False),
    sa.Column("reference", Reference),
    sa.Column("client", Name),
    sa.Column("language", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("issued_on", sa.Date, nullable=False),
    sa.Column("honored_until", sa.Date),
    sa.Column("advice_status", sa.Text, nullable=False),
    sa.Column("promised_validity", sa.Double),
    sa.Column("digest", Name, unique=True),
    # The key of the stored response that has the letter's reference, and is erased with it.
    sa.Column("replay_key", Name),
    sa.Column("details", sa.Text, nullable=False),
    # The reference or, for an applicant without one, the id of their advice.
    sa.Column("applicant", Reference, nullable=False, server_default=""),
    sa.Column("has_plan", sa.Boolean, nullable=False, server_default=sa.true()),
    sa.Index(None, "model_id", "applicant", "id"),
    sa.Index(None, "advice_id"),
    sa.Index(None, "reference"),
    sa.Index(None, "model_id", "id"),
    # It gives each applicant's latest letter.
    sa.Index(None, "model_id", "reference", "id"),
    sa.Index(None, "client", "id"),
    sa.Index(None, "created_at"),
    sa.Index(None, "issued_on", "id"),
)

# These are apart from `letters`, so that listing and counting letters reads little.
letter_documents = sa.Table(
    "letter_documents",
    metadata,
    sa.Column("letter_id", Name, sa.ForeignKey("letters.id", ondelete="CASCADE"), primary_key=True),
    *(sa.Column(format, Compressed, nullable=False) for format in ("text", "html", "pdf")),
)

# `model_store.returns.StoredReturn` describes the columns. Those about the applicant repeat the letter's.
returns = sa.Table(
    "returns",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("letter_id", Name, sa.ForeignKey("letters.id"), nullable=False),
    sa.Column("model_id", Name, nullable=False),
    sa.Column("reference", Reference),
    sa.Column("applicant", Reference, nullable=False),
    sa.Column("client", Name),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("decision", sa.Text, nullable=False),
    sa.Column("followed", sa.Boolean, nullable=False),
    sa.Column("score", sa.Double, nullable=False),
    sa.Column("tested_promise", sa.Double),
    sa.Column("replay_key", Name),
    sa.Column("body", sa.Text, nullable=False),
    sa.Index(None, "letter_id"),
    sa.Index(None, "reference"),
    sa.Index(None, "model_id", "id"),
    sa.Index(None, "model_id", "applicant", "id"),
    # The test of a promise reads this index alone.
    sa.Index(None, "model_id", "tested_promise", "letter_id", "decision"),
    sa.Index(None, "client", "id"),
    sa.Index(None, "created_at"),
)

# `model_store.results.LoanOutcome` describes the columns. Like a batch's advice, an outcome has no client.
outcomes = sa.Table(
    "outcomes",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("model_id", Name, sa.ForeignKey("models.id", ondelete="CASCADE"), nullable=False),
    sa.Column("reference", Reference, nullable=False),
    sa.Column("client", Name),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("is_made", sa.Boolean, nullable=False),
    sa.Column("defaulted", sa.Boolean),
    sa.Column("score", sa.Double),
    sa.UniqueConstraint("model_id", "reference"),
    sa.Index(None, "reference"),
    sa.Index(None, "created_at"),
)

# Erasure and retention cover these tables, in this order, so one that cites another stands before it.
# Each has the columns `id`, `reference`, `model_id`, `client` and `created_at`.
APPLICANT_RECORDS = (outcomes, returns, letters, advice)

api_keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("digest", Name, nullable=False, unique=True),
    sa.Column("created_at", Moment, nullable=False, default=now),
    sa.Column("client", Name, nullable=False, server_default="operator"),
    sa.Column("scope", sa.Text, nullable=False, server_default="manage"),
    sa.Column("rate", sa.Integer),
    sa.Column("revoked_at", Moment),
)

changes = sa.Table(
    "changes",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("client", Name, nullable=False),
    sa.Column("key_id", Name),
    sa.Column("request_id", sa.Text),
    sa.Column("operation", sa.Text, nullable=False),
    sa.Column("target", sa.Text, nullable=False),
    sa.Column("details", sa.JSON, nullable=False),
    sa.Column("confirmed", sa.Boolean, nullable=False),
)

replays = sa.Table(
    "replays",
    metadata,
    sa.Column("key", Name, primary_key=True),
    sa.Column("expires_at", Moment, nullable=False),
    sa.Column("fingerprint", Name),
    sa.Column("status", sa.Integer),
    sa.Column("body", sa.LargeBinary),
    sa.Column("headers", sa.JSON),
)

# `params` holds the job's parameters, and `facts` what planning found. `formats` has their schemas.
jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("kind", Name, nullable=False),
    sa.Column("model_id", Name, nullable=False),
    sa.Column("status", Name, nullable=False),
    sa.Column("step", Name, nullable=False),
    sa.Column("done", sa.BigInteger, nullable=False),
    sa.Column("total", sa.BigInteger),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("ended_at", Moment),
    sa.Column("served_at", sa.Double, nullable=False, default=0),
    sa.Column("error_code", sa.Text),
    sa.Column("error", sa.Text),
    sa.Column("params", sa.Text, nullable=False),
    sa.Column("facts", sa.Text),
    sa.Column("result", sa.Text),
    sa.Column("file_name", sa.Text),
    sa.Index(None, "status"),
)

# The worker that knows `token` holds the chunk until `free_at`, in seconds on the database's clock.
job_chunks = sa.Table(
    "job_chunks",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("job_id", Name, sa.ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False),
    sa.Column("step", Name, nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("turn", sa.Integer, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False, default=0),
    sa.Column("token", Name),
    sa.Column("free_at", sa.Double, nullable=False, default=0),
    sa.Column("content", sa.LargeBinary, nullable=False),
    sa.Index(None, "job_id", "step", "position", "turn"),
)

# A row about stored advice cites it rather than repeat it, and is deleted with it.
job_rows = sa.Table(
    "job_rows",
    metadata,
    sa.Column("job_id", Name, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("advice_id", Name, sa.ForeignKey("advice.id", ondelete="CASCADE")),
    sa.Column("reference", Reference),
    sa.Column("body", sa.Text, nullable=False),
    sa.Index(None, "advice_id"),
    sa.Index(None, "reference"),
)

# The findings of calibration jobs that succeeded. A request can use them if it has the same `terms`.
calibrations = sa.Table(
    "calibrations",
    metadata,
    sa.Column("id", Name, sa.ForeignKey("jobs.id"), primary_key=True),
    sa.Column("model_id", Name, sa.ForeignKey("models.id", ondelete="CASCADE"), nullable=False),
    sa.Column("terms", sa.JSON, nullable=False),
    sa.Column("limits", sa.JSON, nullable=False),
    sa.Column("findings", sa.Text, nullable=False),
    sa.Column("engine_version", sa.Text, nullable=False, server_default="1"),
    sa.Column("basis", sa.Text, nullable=False, server_default="retrains"),
    sa.Index(None, "model_id"),
)
