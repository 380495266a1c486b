"""Sphinx's settings for the manual."""

import sklearn_foundations

project = "sklearn-foundations"
release = sklearn_foundations.__version__
extensions = [
    "matplotlib.sphinxext.plot_directive",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
]

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
html_copy_source = False
# Quotes in the docstrings are Python's.
smartquotes = False

add_module_names = False
toc_object_entries_show_parents = "hide"
# The docstrings give each type in words.
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {"members": True, "inherited-members": True}
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False

plot_formats = [("png", 100)]
plot_include_source = True
plot_html_show_formats = False
plot_html_show_source_link = False
plot_rcparams = {"figure.figsize": (6.0, 4.2)}


def skip_scikit_learns(app, what, name, member, skip, options):
    """Methods that come from scikit-learn are in its own manual."""
    is_inherited = str(getattr(member, "__module__", "")).startswith("sklearn.")
    return True if is_inherited or name.endswith("_request") else None


def hide_private_constructors(app, what, name, member, options, signature, returns):
    """A Display is made by its class method."""
    return ("", returns) if signature and signature.startswith("(*, _") else None


def setup(app):
    app.connect("autodoc-skip-member", skip_scikit_learns)
    app.connect("autodoc-process-signature", hide_private_constructors)
