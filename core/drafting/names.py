"""What a column's name says about its part in a table. Only whole words count."""

from core.meanings.concepts import words

IDS = ("id", "uuid", "guid", "identifier", "ssn")
# These name an id only where no value repeats.
LOOSE_IDS = ("ref", "reference", "key", "no", "nr", "number", "name", "email", "unnamed", "row")
OUTCOMES = (
    *("label", "target", "outcome", "class", "y"),
    *("default", "defaulted", "approved", "loan status", "bad"),
)
DATES = ("date", "datetime", "timestamp", "dob", "birthdate")
# These name a date only where the numbers are those of a spreadsheet's recent dates.
LOOSE_DATES = ("opened", "closed", "issued", "created", "updated", "applied", "day", "dt", "d", "at", "on")
# These begin the name of a yes/no question, and not that of a category.
FLAGS = ("has", "have", "had", "is", "was", "ever", "any", "no", "can", "owns", "flag", "flg", "ind", "num")
# These name a category, whatever else the name says.
CATEGORIES = ("type", "status", "band", "bucket", "bin", "range", "group", "category", "level", "grade")
# The concepts of which an applicant can have several at once, so that columns named for them may be flags.
BURDENS = (
    *("late", "serious", "derogatory", "default", "bankruptcy", "judgment", "collection", "charge_off"),
    *("foreclosure", "lien", "record", "returned", "overdraft", "inquiry", "debt", "utilization"),
)


def mentions(name: str, phrases: tuple[str, ...]) -> bool:
    text = f" {' '.join(words(name))} "
    return any(f" {each} " in text for each in phrases)
