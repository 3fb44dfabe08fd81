"""Sphinx settings for the API reference, which is made from the docstrings alone."""

from contextlib import suppress
from importlib.metadata import version as installed_version
from pkgutil import resolve_name

project = "sksegrec"
release = installed_version(project)
extensions = ["sphinx.ext.autosummary", "numpydoc"]
templates_path = ["templates"]
exclude_patterns = ["templates"]
html_theme = "furo"
html_show_copyright = False

nitpicky = True  # A name under "See Also" that leads nowhere is a warning.
default_role = "autolink"
autosummary_ignore_module_all = False  # The public names are those in each __all__.
autosummary_imported_members = True
autodoc_typehints = "none"
autodoc_preserve_defaults = True
autodoc_default_options = {"members": True, "inherited-members": "object, tuple, Sequence"}
numpydoc_show_class_members = False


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
