"""The page's style, and its plain pieces of HTML."""

import base64
import html
from collections.abc import Iterable

from sksegrec.cli.text import printable

HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>sksegrec evaluation</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2330; background: white;
       max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
p, li, figcaption, .list td { overflow-wrap: anywhere; }
h2 { margin: 2.5rem 0 .5rem; }
.scores { display: flex; flex-wrap: wrap; gap: 1rem; }
.scores div { background: #f1f4f9; border-radius: 8px; padding: .7rem 1.2rem; }
.scores b { display: block; font-size: 1.8rem; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: .9rem; }
th, td { padding: .25rem .5rem; }
.confusion th, .confusion td { white-space: pre; }
.confusion td { text-align: center; border: 1px solid #e3e7ee; }
.confusion td:last-child { text-align: left; border: 0; }
.confusion thead th { vertical-align: bottom; }
.confusion thead span { writing-mode: vertical-rl; }
.confusion tbody th { text-align: right; position: sticky; left: 0; background: white; }
.list { width: 100%; }
.list th, .list td { text-align: left; border-bottom: 1px solid #e3e7ee; min-width: 5rem; }
.bar { display: inline-block; height: .8rem; margin-right: .4rem; background: #3c82f0; }
figure { margin: 0; }
.cards { display: grid; gap: 1rem;
         grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)); }
.card { border: 1px solid #e3e7ee; border-radius: 8px; padding: .7rem; }
.card p { margin: 0 0 .5rem; }
.pictures { display: flex; gap: .5rem; font-size: .8rem; line-height: 1.3; }
.pictures figure { flex: 0 1 9rem; min-width: 0; }
.pictures img { display: block; width: 100%; aspect-ratio: 1; object-fit: contain;
                background: #f1f4f9; margin-bottom: .2rem; }
.mistake { margin: 1.5rem 0; padding-top: 1rem; border-top: 1px solid #e3e7ee; }
img { max-width: 100%; }
small { color: #566074; display: block; }
</style>
"""


def text(value: object) -> str:
    """Return a user's value as HTML that stays text."""
    return html.escape(printable(value))


def picture(jpeg: bytes, description: str) -> str:
    """Return an image that the page itself holds."""
    source = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
    return f'<img alt="{description}" src="{source}">'


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """Return a plain table of cells that are HTML already."""
    head = "".join(f'<th scope="col">{name}</th>' for name in header)
    body = "\n".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    parts = f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody>"
    return f'<div class="scroll"><table class="list">{parts}</table></div>'
