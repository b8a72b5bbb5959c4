"""Each scenario has a quick size, and a long one for `make soak`."""

import os

SOAK = bool(os.environ.get("ECHONODE_SOAK"))


def sized(quick, long):
    return long if SOAK else quick


def show(title, figures):
    print(f"\n{title}")
    for name, value in figures.items():
        print(f"  {name}: {value}")
