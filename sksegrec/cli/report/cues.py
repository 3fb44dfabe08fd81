"""What the task depends on, in plain words."""

import numpy as np

from sksegrec.cli.report.markup import table, text

MEANINGS = {
    "upright_outline": "the object's outline, the way up that it is shown",
    "layout": "where the edges lie in the whole frame",
    "outline": "the edges of the object and inside it, at any angle",
    "colour_outline": "the shapes of the object's coloured parts, at any angle",
    "silhouette": "the parts of the object's outer shape, at any angle",
    "contour": "the shape of the object's outer contour as a whole",
    "pattern": "lines and edges anywhere in the frame, at any angle",
    "texture": "the fine grain of the whole frame",
    "surface": "the object's fine grain, together with its colour",
    "colour": "which colours the object has, and how much of each",
    "brightness": "how light or dark the object is",
    "spots": "small marks that stand out from what is round them",
    "flaws": "small marks that break a repeating pattern",
}
_BAR_REM = 9


def meaning(cue: str) -> str:
    """Say what one of `ImageClassifier`'s own cues looks at."""
    if (channel := cue.removeprefix("channel_")) != cue:
        return f"the shapes in channel {channel} alone, counting from 0"
    return MEANINGS.get(cue, "")


def cue_section(weights: dict[str, np.ndarray]) -> list[str]:
    """Return the section on the cues, from their weights in each fold, heaviest first."""
    if not weights:
        return []
    used = {name: folds for name, folds in weights.items() if folds.any()}
    heaviest = max(folds.mean() for folds in used.values())
    rows = [
        [
            f"<b>{_name(name)}</b>",
            text(meaning(name)),
            f'<span class="bar" style="width:{_BAR_REM * folds.mean() / heaviest:.1f}rem"></span>'
            f"{folds.mean():.0%}",
            f"{folds.min():.0%} to {folds.max():.0%}",
        ]
        for name, folds in used.items()
    ]
    unused = ", ".join(_name(name) for name in weights if name not in used)
    return [
        "<h2>What the task depends on</h2>",
        "<p>The model looks at each image in several ways, called cues, and learns from the labels "
        "how much each counts. If a cue counts that should not, such as brightness, the classes "
        "may have been photographed differently. Cues that see the same thing share their weight, "
        "so one with a small share may still do well alone.</p>",
        table(["Cue", "What it looks at", "Share in the decisions", "Range over the folds"], rows),
        f"<p><small>Given no weight: {unused}.</small></p>" if unused else "",
    ]


def _name(cue: str) -> str:
    return text(cue.replace("_", " "))
