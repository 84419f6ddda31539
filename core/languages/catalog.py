"""A language's messages. The name of a catalog's file is a locale that Babel knows."""

import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from babel import Locale
from babel.lists import format_list

from core.errors import require

FOLDER = Path(__file__).parent
LANGUAGES = tuple(sorted(file.stem for file in FOLDER.glob("*.toml")))
# Spanish writes $1,234 in the US, and English writes 31 December 2026 in the EU.
REGIONAL_LOCALES: dict[tuple[str, str | None], str] = {("es", "us"): "es_US", ("en", "eu"): "en_IE"}


def check_language(language: object, field: str) -> None:
    require(language in LANGUAGES, field, f"Must be one of the languages {', '.join(LANGUAGES)}.")


def locale_of(language: str, jurisdiction: str | None = None, currency: str | None = None) -> str:
    """Return the locale whose numbers and dates a language's readers expect. Dollars imply the US."""
    return REGIONAL_LOCALES.get((language, jurisdiction or ("us" if currency == "USD" else None)), language)


class Catalog:
    """Messages by section and name, as `str.format` templates. A counted one has its plural forms."""

    def __init__(self, language: str, locale: str) -> None:
        self.language, self.locale = language, Locale.parse(locale)
        self._sections = tomllib.loads((FOLDER / f"{language}.toml").read_text(encoding="utf-8"))
        self._plural_form = lru_cache(1024)(self.locale.plural_form)

    def __getitem__(self, section: str) -> dict[str, Any]:
        return self._sections[section]

    def counted(self, name: str, count: float, number: str | None = None) -> str:
        """Such as "1 month" or "7 months". `number` is the count as it is to be written."""
        forms = self._sections["counted"][name]
        return forms.get(self._plural_form(count), forms["other"]).format(number or count)

    def listed(self, items: list[str]) -> str:
        return format_list(items, locale=self.locale)


@cache
def catalog_of(locale: str) -> Catalog:
    """Return the catalog of a language, or of a locale that `locale_of` gave."""
    language = locale.partition("_")[0] if locale in REGIONAL_LOCALES.values() else locale
    check_language(language, "language")
    return Catalog(language, locale)
