"""The matplotlib figure that all pictures are drawn on. Importing this module needs matplotlib."""

import io

from matplotlib.figure import Figure


class Canvas(Figure):
    """A figure that pyplot knows nothing of, yet that shows itself in a notebook."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=100)
        return buffer.getvalue()
