"""Draft a registration in the sandbox, since that means reading both files and running the model."""

from collections.abc import Sequence

from app.drafts.schemas import DraftRequest
from app.models.tasks import read_model_file
from app.pool.workspace import Workspace
from app.tables.drafts import read_dictionary, read_table_for
from core.errors import Fault, InputError, renamed
from model_store.encoding import encode
from model_store.files import find_file, open_file


def draft(workspace: Workspace, request: DraftRequest) -> bytes:
    """Return the draft as JSON in the form of `schemas.Draft`."""
    from core.drafting.model_files import SavedModel
    from core.drafting.registration import draft_registration
    from core.models.formats import format_of

    saved = table = None
    if request.model_file_id:
        content = read_model_file(workspace, request.model_file_id, "model_file_id")
        saved = SavedModel(content, request.format or format_of("", content))
    if request.file_id:
        workspace.database.read(find_file, request.file_id, "file_id")
        with open_file(workspace.database, request.file_id) as stream:
            table = read_table_for(stream, saved.inputs if saved else None)
    files = {"file_id", "model_file_id", "dictionary_file_id", "format"}
    decision = request.model_dump(exclude={*files, "leave_out"}, exclude_none=True)

    def describe(names: Sequence[str]) -> dict[str, str]:
        assert request.dictionary_file_id
        workspace.database.read(find_file, request.dictionary_file_id, "dictionary_file_id")
        fields = {"dictionary": "dictionary_file_id"}
        with open_file(workspace.database, request.dictionary_file_id) as stream, renamed(fields):
            return read_dictionary(stream, names)

    dictionary = describe if request.dictionary_file_id else None
    drafted = draft_registration(table, saved, request.leave_out, dictionary=dictionary, **decision)
    if saved and saved.file is None and drafted.omissions:
        # Registration would take the drafted order of an ONNX file's levels as the lender's own statement.
        hint = "With your own scores in the table, score_column can find this for you."
        first, *others = (Fault(field, f"{message} {hint}") for field, message in drafted.omissions)
        raise InputError(*first, *others)
    # The notes say what is still to be stated, and registration stops until it is.
    fields = {
        name: value for name, value in vars(drafted).items() if name != "omissions" and value is not None
    }
    return encode({"format": saved and saved.format, **fields})
