"""Users' text, made safe to draw."""


def plain(text: object) -> str:
    """Text that matplotlib draws as it is written, with nothing between dollar signs read as mathematics."""
    return str(text).replace("$", r"\$")
