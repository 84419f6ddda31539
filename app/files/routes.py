from collections.abc import Iterator
from typing import IO, Annotated

from fastapi import Query, Request
from fastapi.responses import StreamingResponse

from app.files.schemas import Columns, ColumnValues, UploadedFile
from app.files.tasks import column_names, column_values
from app.http.commits import commit, receipt_writer
from app.http.fields import Text
from app.http.problems import Refusal, problems
from app.http.routing import ServicesDep, binary_content, resource_router
from core.errors import require
from model_store import files
from model_store.database import Connection

router = resource_router("files")

BYTES = binary_content()
FileName = Annotated[Text | None, Query(description="What to call the file in the list of jobs.")]


@router.post(
    "",
    status_code=201,
    responses=problems(413, 415),
    openapi_extra={"requestBody": {"required": True, "content": BYTES}},
)
async def upload_file(request: Request, services: ServicesDep, name: FileName = None) -> UploadedFile:
    """Store a model or a table, sent as the raw body. The same content always gets the same id."""
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise Refusal(
            415, "not_raw", "Send the file itself and not a form, as curl --data-binary @FILE does."
        )
    storage = services.storage
    upload = files.Upload(storage.database)

    def finish(connection: Connection) -> UploadedFile:
        stored = upload.finish(connection, name)
        return UploadedFile(id=stored.id, size=stored.size)

    try:
        async for chunk in request.stream():
            await storage.call(upload.write, chunk)
        require(upload.size, "body", "Is empty. Send the file's bytes, as curl --data-binary @FILE does.")
        await storage.call(upload.end)
        return await commit(storage, finish)
    finally:
        await storage.call(upload.close)


@router.get(
    "/{file_id}", response_class=StreamingResponse, responses={200: {"content": BYTES}, **problems(404)}
)
async def download_file(file_id: Text, services: ServicesDep) -> StreamingResponse:
    """Download a file's bytes."""
    storage = services.storage
    size = (await storage.read(files.find_file, file_id)).size
    stream = await storage.call(files.open_file, storage.database, file_id)
    headers = {"Content-Length": str(size)}
    return StreamingResponse(_parts(stream), headers=headers, media_type="application/octet-stream")


@router.get("/{file_id}/columns", responses=problems(404))
async def get_columns(file_id: Text, services: ServicesDep) -> Columns:
    """Get the names of a table's columns."""
    await services.storage.read(files.find_file, file_id)
    return Columns(names=await services.sandbox.run(column_names, file_id))


@router.get("/{file_id}/values", responses=problems(404))
async def get_column_values(file_id: Text, column: Text, services: ServicesDep) -> ColumnValues:
    """Get the values of a table's column that has few, such as the outcomes of past loans."""
    await services.storage.read(files.find_file, file_id)
    return await services.sandbox.run(column_values, file_id, column)


@router.delete("/{file_id}", status_code=204, responses=problems(404, 409))
async def delete_file(file_id: Text, services: ServicesDep) -> None:
    """Delete a file that no model, variant, kept promise, unfinished job or stored advice relies on."""
    await services.storage.call(files.delete_file, services.storage.database, file_id, await receipt_writer())


def _parts(stream: IO[bytes]) -> Iterator[bytes]:
    with stream:
        while part := stream.read(files.PART_BYTES):
            yield part
