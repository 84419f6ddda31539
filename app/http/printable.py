"""HTML pages that are complete in one file, to save or to print."""

import base64
import hashlib
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


class PrintablePage:
    """The templates `NAME.html` and `NAME.css` of a package. Whatever is filled in is escaped.

    By its content security `policy`, the page may use its own style sheet, and images that are inside it if
    it `has_images`. The template extends `page.html`, which carries that policy too, for when it is saved.
    """

    def __init__(self, package: str, name: str, *, has_images: bool = False) -> None:
        templates = Environment(
            loader=ChoiceLoader([PackageLoader(package), PackageLoader("app.http")]),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._template = templates.get_template(f"{name}.html")
        self._style = templates.get_template(f"{name}.css").render()
        digest = base64.b64encode(hashlib.sha256(self._style.encode()).digest()).decode()
        self.style_hash = f"'sha256-{digest}'"
        self.policy = f"default-src 'none'; style-src {self.style_hash}; base-uri 'none'; form-action 'none'"
        self.policy += "; img-src data:" * has_images

    def render(self, **values: Any) -> str:
        return self._template.render(style=self._style, policy=self.policy, **values)
