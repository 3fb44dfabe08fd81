"""The evaluation as one HTML file that needs nothing else."""

import base64
import html
import io
from pathlib import Path

from matplotlib.figure import Figure

from sksegrec.boundaries.bag import StringBag
from sksegrec.cli.evaluation import Evaluation, Mistake
from sksegrec.cli.text import printable
from sksegrec.core.images import load_working_image
from sksegrec.core.tiff import Stack
from sksegrec.plot import BoundaryStringsDisplay, ExplanationDisplay, TreeDisplay
from sksegrec.plot.drawing import show
from sksegrec.recognition.explanation import Explanation
from sksegrec.trees.graph import Graph

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>sksegrec evaluation</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2330; background: white;
       max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
p, li, figcaption { overflow-wrap: anywhere; }
h2 { margin-top: 2.5rem; }
.scores { display: flex; flex-wrap: wrap; gap: 1rem; }
.scores div { background: #f1f4f9; border-radius: 8px; padding: .7rem 1.2rem; }
.scores b { display: block; font-size: 1.8rem; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: .9rem; }
th, td { padding: .25rem .5rem; white-space: pre; }
td { text-align: center; border: 1px solid #e3e7ee; }
td:last-child { text-align: left; border: 0; }
thead th { vertical-align: bottom; }
thead span { writing-mode: vertical-rl; }
tbody th { text-align: right; position: sticky; left: 0; background: white; }
figure { margin: 1.5rem 0; padding-top: 1rem; border-top: 1px solid #e3e7ee; }
img { max-width: 100%; }
small { color: #566074; display: block; }
</style>
"""


def render(result: Evaluation, heading: str, skipped: list[str], stack: Stack) -> str:
    """Return the page: scores, confusion table, explained mistakes and skipped files."""
    scores = "".join(f"<div><b>{s:.1%}</b>{name}</div>" for name, s in result.scores().items())
    n_wrong = result.confusion.sum() - result.confusion.trace()
    protocol = "<br>".join(result.protocol())
    parts = [
        _HEAD,
        f"<h1>sksegrec evaluation</h1><p>{_text(heading)}<br>{protocol}</p>",
        f'<div class="scores">{scores}</div>',
        "<h2>Confusion table</h2><p>Rows are true classes, and columns are predictions.</p>",
        _confusion_table(result),
        "<h2>Mistakes</h2>",
        f"<p>{len(result.mistakes)} of {n_wrong}, most confident first.</p>"
        if n_wrong
        else "<p>None.</p>",
        *(_mistake(result, mistake, stack) for mistake in result.mistakes),
    ]
    if skipped:
        parts += ["<h2>Unreadable files</h2><ul>", *(f"<li>{_text(s)}</li>" for s in skipped)]
        parts += ["</ul>"]
    return "\n".join([*parts, "</html>\n"])


def _text(value: object) -> str:
    return html.escape(printable(value))


def _confusion_table(result: Evaluation) -> str:
    names = [_text(name) for name in result.classes]
    header = "".join(f'<th scope="col"><span>{name}</span></th>' for name in names)
    rows = []
    for true, (counts, outcome) in enumerate(
        zip(result.confusion, result.class_results(), strict=True)
    ):
        cells = "".join(
            _count(count, counts.sum(), right=column == true) for column, count in enumerate(counts)
        )
        rows.append(f'<tr><th scope="row">{names[true]}</th>{cells}<td>{outcome}</td></tr>')
    head = f'<thead><tr><th></th>{header}<th scope="col">Accuracy</th></tr></thead>'
    return f'<div class="scroll"><table>{head}<tbody>{"".join(rows)}</tbody></table></div>'


def _count(count: int, total: int, *, right: bool) -> str:
    if not count:
        return "<td></td>"
    colour = "60,130,240" if right else "240,90,60"
    return f'<td style="background:rgba({colour},{0.15 + 0.5 * count / total:.2f})">{count}</td>'


def _name(result: Evaluation, row: int) -> str:
    return _text(f"{result.samples.labels[row]}/{Path(result.samples.names[row]).name}")


def _mistake(result: Evaluation, mistake: Mistake, stack: Stack) -> str:
    figure, picture = Figure(figsize=(10, 3.1), layout="compressed"), io.BytesIO()
    key = _draw(figure, result, mistake, stack)
    figure.savefig(picture, format="jpeg", dpi=96, bbox_inches="tight", pil_kwargs={"quality": 88})
    return (
        f"<figure><figcaption><b>{_name(result, mistake.row)}</b> was taken for "
        f"<b>{_text(mistake.predicted)}</b>, with probability {mistake.probability:.0%}."
        f'<small>{key}</small></figcaption><img alt="The image and the reasons for its class" '
        f'src="data:image/jpeg;base64,{base64.b64encode(picture.getvalue()).decode()}"></figure>'
    )


def _draw(figure: Figure, result: Evaluation, mistake: Mistake, stack: Stack) -> str:
    """Draw a mistake with what reasons there are, and return the picture's key as HTML."""
    ax = figure.add_subplot()
    if isinstance(mistake.reasons, Explanation):
        # Names stay in the page, where the browser has fonts for every script.
        unnamed = mistake.reasons._replace(label="this class")
        captions = ["Training image"] * len(mistake.training_rows)
        ExplanationDisplay(unnamed, training_names=captions).plot(ax)
        rows = [mistake.training_rows[item.training_index] for item in mistake.reasons.evidence]
        key = "The colours mark what matched in these training images, from left to right: "
        return key + ", ".join(_name(result, row) for row in rows)
    if isinstance(mistake.record, StringBag):
        BoundaryStringsDisplay(mistake.record).plot(ax)
        return "The image's most salient boundary strings."
    image, _ = load_working_image(result.samples.images[mistake.row], 240, stack=stack)
    if isinstance(mistake.record, Graph):
        TreeDisplay(mistake.record, image, n_levels=2, contributions=mistake.reasons).plot(ax)
        return "The image, two levels of its tree, and the regions behind the predicted class."
    show(ax, image, "")
    ax.set_axis_off()
    return ""
