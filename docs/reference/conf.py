"""Sphinx settings for the API reference, which is made from the docstrings alone."""

from contextlib import suppress
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules, resolve_name
from shutil import rmtree

import sksegrec


def public_names():
    """Return the names in each module's __all__, less those that the package itself offers."""
    names = {"sksegrec": sksegrec.__all__}
    for _, module, _ in iter_modules(sksegrec.__path__, "sksegrec."):
        if module not in ("sksegrec.__main__", "sksegrec.cli"):
            listed = getattr(import_module(module), "__all__", [])
            if own := [name for name in listed if name not in sksegrec.__all__]:
                names[module] = own
    return names


project, release = "sksegrec", sksegrec.__version__
extensions = ["sphinx.ext.autosummary", "numpydoc"]
templates_path = ["templates"]
exclude_patterns = ["templates"]
html_theme = "furo"
html_show_copyright = False

nitpicky = True  # A name under "See Also" that leads nowhere is a warning.
default_role = "autolink"
autosummary_context = {"public_names": public_names()}
autodoc_typehints = "none"
autodoc_preserve_defaults = True
autodoc_default_options = {"members": True, "inherited-members": "object, tuple, Sequence"}
numpydoc_show_class_members = False

rmtree(Path(__file__).with_name("generated"), ignore_errors=True)  # It may hold removed names.


def skip_foreign_member(app, what, name, member, skip, options):
    """Leave the methods that scikit-learn supplies, such as get_params, to its own manual."""
    module = getattr(member, "__module__", None) or ""
    return True if module.startswith("sklearn") and what == "class" else None


def accept_importable_name(app, environment, node, text):
    """Check a name without a page by importing it; another library's index needs the network."""
    for name in (node["reftarget"], f"{node.get('py:module')}.{node['reftarget']}"):
        with suppress(ImportError, AttributeError, ValueError):
            resolve_name(name)
            return text
    return None


def setup(app):
    app.connect("autodoc-skip-member", skip_foreign_member)
    app.connect("missing-reference", accept_importable_name)
