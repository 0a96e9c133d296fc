"""The work behind `recnet.views.pictures`. Graphviz is given only sizes, and the SVG is written here."""
