"""Running a builder's graph, and asking about it."""

from contextlib import suppress

from framewalk import FramewalkError


def ask(graph, question, feeds=None, fetch="out"):
    debugger = graph.debug([fetch], feeds)
    with suppress(FramewalkError):
        debugger.resume()
    return debugger.explain(question, fetch)


def name_of(link):
    return link.node.rpartition("/")[2]
