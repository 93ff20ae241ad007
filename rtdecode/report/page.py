"""Self-contained HTML pages: templates that escape every value, and figures as inline images."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

BLUE, GREY, ORANGE = "#2563a8", "#a9b4c2", "#d55e00"
# Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#555555")
LONGEST_LABEL = 24

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A label such as "$5 or $10" is text, not a formula.
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
}


@contextmanager
def figure_style() -> Iterator[None]:
    """Build figures and call `inline_image` within this. It also works as a decorator."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def inline_image(figure: Figure) -> str:
    """The figure as a URL for `<img src>`."""
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def render_page(template: str, /, **values: Any) -> str:
    """Fills a file of `templates/`. Those extend `base.html`, which needs a `title`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rtdecode.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(values)


def write_page(path: str | Path, page: str) -> None:
    """A new file is for its owner's eyes, like the recordings that reports are made from."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(page, encoding="utf-8")


def shortened(label: str) -> str:
    """A label that leaves room for the figure."""
    label = " ".join(label.split())
    return label if len(label) <= LONGEST_LABEL else label[: LONGEST_LABEL - 1] + "…"
