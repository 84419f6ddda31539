"""What can go wrong in storage. Each error has a stable code, and a message that says what to do."""


class StoreError(Exception):
    def __init__(self, code: str, message: str, field: str = "") -> None:
        super().__init__(code, message, field)
        self.code, self.message, self.field = code, message, field

    def __str__(self) -> str:
        return self.message


class NotFound(StoreError):
    """Nothing is stored under that id."""


class Conflict(StoreError):
    """The change would contradict what is stored."""


class Unavailable(StoreError):
    """The database cannot be used at present."""
