"""The report's sections, in order."""

import numpy as np

from sksegrec.cli.report.cues import cue_section
from sksegrec.cli.report.figures import Figures
from sksegrec.cli.report.markup import HEAD, table, text
from sksegrec.cli.results import SUSPECT_ODDS, Evaluation, Mistake
from sksegrec.core.images import ImageReader
from sksegrec.plot.explanation import percent
from sksegrec.recognition.reasons import Explanation

MAX_CARDS = 12
_PICTURES_A_CARD = 3
_HOW_TO_READ = (
    "<p>Each picture asks why the model chose its class and not the label. Red marks the places "
    "that spoke for its choice, and blue those that spoke for the label. The bars divide the same "
    "evidence among the cues; the baseline is the model's leaning before it looks at an image. "
    "The lower row shows training images to compare it with.</p>"
)


def render(result: Evaluation, heading: str, skipped: list[str], reader: ImageReader) -> str:
    """Return the page, whose images ``reader`` reads."""
    figures = Figures(result, reader)
    parts = [
        HEAD,
        *_overview(result, heading),
        *cue_section(result.weights_by_cue()),
        "<h2>Confusion table</h2><p>A row counts the images with one label, by the class that "
        "they were given. Blue is right, and red is wrong.</p>",
        _confusion_table(result),
        *_suspects(result, figures),
        *_copies(result, figures),
        *_mistakes(result, figures),
    ]
    if skipped:
        parts += ["<h2>Unreadable files</h2><ul>", *(f"<li>{text(s)}</li>" for s in skipped)]
        parts += ["</ul>"]
    return "\n".join([*parts, "</html>\n"])


def _overview(result: Evaluation, heading: str) -> list[str]:
    scores = "".join(f"<div><b>{s:.1%}</b>{name}</div>" for name, s in result.scores().items())
    return [
        f"<h1>sksegrec evaluation</h1><p>{text(heading)}<br>{'<br>'.join(result.protocol())}</p>",
        f'<div class="scores">{scores}</div>',
        "<p>The images were dealt into parts, called folds, and each fold was classified by a "
        "model trained on the others. The first score counts every class alike, and the second "
        "every image. Guessing would get the third.</p>",
    ]


def _confusion_table(result: Evaluation) -> str:
    names = [text(name) for name in result.classes]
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
    body = f"<tbody>{''.join(rows)}</tbody>"
    return f'<div class="scroll"><table class="confusion">{head}{body}</table></div>'


def _count(count: int, total: int, *, right: bool) -> str:
    if not count:
        return "<td></td>"
    colour = "60,130,240" if right else "240,90,60"
    return f'<td style="background:rgba({colour},{0.15 + 0.5 * count / total:.2f})">{count}</td>'


def _suspects(result: Evaluation, figures: Figures) -> list[str]:
    rule = f"another class at least {SUSPECT_ODDS} times as probable as the label"
    if not len(rows := result.suspects()):
        return [f"<h2>Suspect labels: none</h2><p>For no image did the model find {rule}.</p>"]
    return [
        f"<h2>Suspect labels: {len(rows)}</h2>",
        f"<p>Here a model that had not seen the image found {rule}. Either the label is wrong or "
        "the image is a hard one, so check each by eye. The least believed come first.</p>",
        _cards([_suspect(result, figures, row) for row in rows[:MAX_CARDS]]),
        *_rest(result, rows[MAX_CARDS:]),
    ]


def _suspect(result: Evaluation, figures: Figures, row: int) -> str:
    label, predicted = result.samples.labels[row], result.predicted[row]
    pictures = [figures.thumbnail(row, "<b>This image</b>")] + [
        figures.thumbnail(result.typical_row(name), f"The clearest case of {text(name)}")
        for name in (label, predicted)
    ]
    return _card(_verdict(result, row), pictures)


def _copies(result: Evaluation, figures: Figures) -> list[str]:
    if not (sets := result.sets_of_copies()):
        return []
    names, labels = result.samples.names, result.samples.labels
    listed = [
        [str(number), text(names[row]), text(labels[row])]
        for number, rows in enumerate(sets, 1)
        for row in rows
    ]
    is_all_shown = len(sets) <= MAX_CARDS and max(map(len, sets)) <= _PICTURES_A_CARD
    return [
        f"<h2>Sets of near-copies: {len(sets)}</h2>",
        "<p>The files in a set seem to be one picture, saved again, resized or slightly cropped. "
        "Each set was kept in one fold, so that no image was recognised from its own copy. Sets "
        "whose labels differ come first.</p>",
        _cards([_copy_set(result, figures, n, rows) for n, rows in enumerate(sets[:MAX_CARDS], 1)]),
        "" if is_all_shown else "<h3>All the sets</h3>" + table(["Set", "Image", "Label"], listed),
    ]


def _copy_set(result: Evaluation, figures: Figures, number: int, rows: np.ndarray) -> str:
    names, labels = result.samples.names, result.samples.labels
    firsts = rows[np.unique(labels[rows], return_index=True)[1]]
    shown = list(dict.fromkeys([*firsts, *rows]))[:_PICTURES_A_CARD]
    pictures = [
        figures.thumbnail(row, f"<b>{text(labels[row])}</b><br>{text(names[row])}") for row in shown
    ]
    warning = ", <b>whose labels differ</b>" if len(firsts) > 1 else ""
    return _card(f"Set {number}: {len(rows)} files{warning}", pictures)


def _mistakes(result: Evaluation, figures: Figures) -> list[str]:
    if not len(rows := result.mistakes()):
        return ["<h2>Mistakes: none</h2>"]
    has_reasons = isinstance(result.explained[0].reasons, Explanation)
    return [
        f"<h2>Mistakes: {len(rows)}</h2><p>The most confident come first.</p>",
        _HOW_TO_READ if has_reasons else "",
        *(_mistake(result, figures, mistake) for mistake in result.explained),
        *_rest(result, rows[len(result.explained) :]),
    ]


def _mistake(result: Evaluation, figures: Figures, mistake: Mistake) -> str:
    image, key = figures.reasons(mistake)
    caption = f"<figcaption>{_verdict(result, mistake.row)}</figcaption>"
    return f'<figure class="mistake">{caption}{image}<small>{key}</small></figure>'


def _verdict(result: Evaluation, row: int) -> str:
    unknown = " It is unlike the training images." if result.unknown[row] else ""
    return (
        f"Labelled <b>{text(result.samples.labels[row])}</b> "
        f"({percent(result.label_probability[row])}), but was taken for "
        f"<b>{text(result.predicted[row])}</b> ({percent(result.probability[row])}).{unknown}"
        f"<small>{text(result.samples.names[row])}</small>"
    )


def _rest(result: Evaluation, rows: np.ndarray) -> list[str]:
    listed = [
        [
            text(result.samples.names[row]),
            f"{text(result.samples.labels[row])} ({percent(result.label_probability[row])})",
            f"{text(result.predicted[row])} ({percent(result.probability[row])})",
        ]
        for row in rows
    ]
    header = ["Image", "Label, and its probability", "Taken for"]
    return [f"<h3>{len(rows)} more</h3>", table(header, listed)] if listed else []


def _card(caption: str, pictures: list[str]) -> str:
    return (
        f'<div class="card"><p>{caption}</p><div class="pictures">{"".join(pictures)}</div></div>'
    )


def _cards(cards: list[str]) -> str:
    return f'<div class="cards">{"".join(cards)}</div>'
