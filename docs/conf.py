"""Build the manual: sphinx-build -W docs docs/_build."""

project = html_title = "pmhist"
html_theme = "furo"
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["notebooks.css"]
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build", "notebooks/README.md", "**/.ipynb_checkpoints"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
# The notebooks are stored with their outputs.
nb_execution_mode = "off"

default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False
