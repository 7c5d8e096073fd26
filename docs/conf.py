"""The manual's site. Build it with ``sphinx-build -W docs site``."""

import skdl

project = "skdl"
release = skdl.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "literal"
toc_object_entries_show_parents = "hide"

autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": True,
    # scikit-learn's and SciKeras's own members, whose docstrings link into their sites.
    "exclude-members": """get_params, set_params, set_output, set_callbacks, get_metadata_routing,
        set_fit_request, set_partial_fit_request, set_predict_request, set_predict_proba_request,
        set_score_request, set_transform_request, set_inverse_transform_request,
        scorer, initialized_""",
}
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False


def unlink_scikit_learn(app, environment, reference, text):
    """The inherited `score` methods point to pages of scikit-learn's guide."""
    return text if reference["reftarget"] in ("accuracy_score", "r2_score") else None


def setup(app):
    app.connect("missing-reference", unlink_scikit_learn)
