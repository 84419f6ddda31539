from pydantic import BaseModel, Field

MAX_VALUES = 20


class UploadedFile(BaseModel):
    id: str = Field(description="The SHA-256 of the content, in hexadecimal.")
    size: int = Field(json_schema_extra={"format": "int64"})


class Columns(BaseModel):
    names: list[str] = Field(description="In the file's order. A column without a name is left out.")


class ColumnValues(BaseModel):
    values: list[str] = Field(description=f"The different values, or none if there are over {MAX_VALUES}.")
    favorable_value: str | None = Field(description="That of a good loan, if the name or the values tell.")
