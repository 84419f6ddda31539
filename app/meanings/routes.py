from app.http.access import for_explain
from app.http.routing import resource_router
from app.meanings.schemas import Meaning, MeaningList
from core.languages.catalog import LANGUAGES
from core.meanings import MEANINGS

router = resource_router("meanings")


@router.get("")
@for_explain
async def list_meanings() -> MeaningList:
    """List the whole catalogue, from which a feature takes its `meaning`."""
    items = [
        Meaning(
            **vars(meaning),
            label=meaning.words("en")["label"],
            words={language: dict(meaning.words(language)) for language in LANGUAGES},
        )
        for meaning in MEANINGS.values()
    ]
    return MeaningList(items=items)
