"""The settings that an operator gives through the environment."""

import os
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qsl, urlencode, urlsplit

from pydantic import Field, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from redis.connection import parse_url

from model_store.database import check_url, sqlite_url

CACHE_BYTES = 512 * 2**20


def usable_cores() -> int:
    """Return how many cores this process may use, within a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
    except (OSError, ValueError):
        return cores
    return max(1, min(cores, round(quota / period)))


def with_verification(url: str) -> str:
    """Make a rediss:// URL check the server's certificate and host name, unless it says otherwise.

    Celery checks neither by default, and also none after a value of `ssl_cert_reqs` that it does not know.
    """
    address = urlsplit(url)
    options = dict(parse_qsl(address.query))
    requirement = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if requirement not in ("required", "optional", "none"):
        raise ValueError("ssl_cert_reqs must be required, optional or none")
    options["ssl_cert_reqs"] = requirement
    if requirement != "none":
        options.setdefault("ssl_check_hostname", "true")
    for name in ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"):
        if name in options and not os.access(options[name], os.R_OK):
            raise ValueError(f"the file that {name} names cannot be read")
    return address._replace(query=urlencode(options)).geturl()


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TREX_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Path("~/.trex")
    database_url: str | None = Field(default=None, repr=False)
    redis_url: str | None = Field(default=None, repr=False)
    broker_url: str | None = Field(default=None, repr=False)
    lease_seconds: float = Field(default=20, ge=1, le=3600)
    workers: int = Field(default_factory=usable_cores, ge=1)
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda|cuda:\d+)$")
    model_cache_mb: int = Field(default=CACHE_BYTES // 2**20, ge=1, le=2**24)
    api_key: SecretStr | None = None
    rate_limit: int = Field(default=5000, ge=1)
    retention_days: float | None = Field(default=None, gt=0, le=100_000)
    letter_retention_days: float | None = Field(default=None, gt=0, le=100_000)
    log_level: Literal["info", "warning", "error"] = "info"

    @field_validator("log_level", mode="before")
    @classmethod
    def _in_any_case(cls, level: str) -> str:
        return level.lower()

    @field_validator("api_key")
    @classmethod
    def _check_key(cls, key: SecretStr | None) -> SecretStr | None:
        """Refuse a blank key, which would admit anyone who sends the word Bearer alone."""
        if key is not None and not key.get_secret_value().strip():
            raise ValueError("the key is blank")
        return key

    @field_validator("database_url")
    @classmethod
    def _check_database(cls, url: str | None) -> str | None:
        return url and check_url(url)

    @field_validator("redis_url", "broker_url")
    @classmethod
    def _check_redis(cls, url: str | None, info: ValidationInfo) -> str | None:
        """Validate a Redis URL. Only the broker can use Sentinel, and it validates such a URL itself."""
        if url is None or (info.field_name == "broker_url" and url.startswith("sentinel://")):
            return url
        parse_url(url)
        return with_verification(url) if urlsplit(url).scheme == "rediss" else url

    @property
    def cache_bytes(self) -> int:
        return self.model_cache_mb * 2**20

    def share_cache_folder(self) -> None:
        """Tell child processes where to keep compiled code if the package is read-only."""
        os.environ.setdefault("NUMBA_CACHE_DIR", str(self.data_dir.expanduser().absolute() / "compiled"))

    def prepare_database_url(self) -> str:
        """Return the database's URL.

        If none is set, make a private folder for SQLite and return the URL in it.
        """
        if self.database_url:
            return self.database_url
        folder = self.data_dir.expanduser().absolute()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return sqlite_url(folder / "trex.db")
