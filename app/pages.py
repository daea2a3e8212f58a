"""Self-contained HTML pages: text is escaped, figures are embedded and nothing is fetched."""

from base64 import b64encode
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bayescheck.inputs.files import write_whole
from bayescheck.validation.results.display import cell, html

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHARPNESS = 1.5  # Image pixels for each pixel of the page.


def _image(figure: "Figure", description: str) -> Markup:
    png = BytesIO()
    figure.savefig(png, format="png", dpi=figure.dpi * _SHARPNESS)
    return Markup('<img alt="{}" width="{:.0f}" src="data:image/png;base64,{}">').format(
        description, figure.get_figwidth() * figure.dpi, b64encode(png.getvalue()).decode()
    )


def write_page(path: Path, template: str, *, title: str, **context: object) -> None:
    """Fill one of `templates/`, which may use the filters `blocks`, `cell` and `image`."""
    environment = Environment(
        loader=PackageLoader("bayescheck"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(blocks=html, cell=cell, image=_image)
    page = environment.get_template(template).render(
        context, title=title, version=version("bayescheck")
    )
    write_whole(path, page.encode())
