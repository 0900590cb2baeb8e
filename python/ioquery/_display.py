"""Text for a terminal and HTML for a notebook. The HTML takes its colours from the page."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

LONGEST_CELL = 100


def printable(text: str) -> str:
    """Spells out whatever could steer a terminal or reorder a line."""
    return "".join(sign if sign.isprintable() else sign.encode("unicode_escape").decode() for sign in text)


def escape(text: str) -> str:
    return html.escape("\n".join(map(printable, text.split("\n"))))


def element(tag: str, text: str, style: str = "") -> str:
    return f"<{tag}{f' style={style!r}' if style else ''}>{escape(text)}</{tag}>"


def cells(column: pa.ChunkedArray[Any]) -> list[str]:
    import pyarrow as pa

    try:
        # Python's own types hold neither nanoseconds nor every date.
        texts = column.cast(pa.string()).to_pylist()
    except pa.ArrowException:
        texts = [str(value) if value.is_valid else None for value in column]
    shown = ["NULL" if text is None else printable(text) for text in texts]
    return [text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 1] + "…" for text in shown]


def text_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    if not headings:
        return []
    lines = [list(map(printable, headings)), *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, texts: Sequence[str]) -> str:
        return f"<tr>{''.join(element(tag, text, 'white-space:nowrap') for text in texts)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return (
        '<div style="overflow-x:auto"><table style="margin-left:0">'
        f"<thead>{line('th', headings)}</thead><tbody>{body}</tbody></table></div>"
    )


def whole(parts: Iterable[str], warnings: Iterable[str] = ()) -> str:
    style = "border-left:3px solid #d98c00;padding-left:.6em"
    warned = (element("p", f"Warning: {text}", style) for text in warnings)
    # Jupyter would typeset what lies between two dollar signs in a name.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join([*parts, *warned])}</div>'
