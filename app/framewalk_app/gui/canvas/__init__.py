"""The picture of the graph.

GraphCanvas (on its way; this is its interface):
    signals   selected(str), context_requested(str, QPoint global), busy(bool), failed(str),
              changed() (what the commands apply to has changed)
    content   set_graph(root), set_types(types), set_theme(theme), set_run_state(overlay),
              set_breakpoints(paths), set_problems({path: severity}), set_costs(seconds, bytes)
    place     select(path, reveal=True), reveal(path), selection, open_groups (list[str], settable)
    commands  fit(), zoom_in(), zoom_out(), reset_zoom(), expand_all(), collapse_all(),
              set_raw(bool), raw, set_aside(Aside, bool), aside (frozenset[Aside]),
              set_colour_by(ColourBy), colour_by, highlight(Trace), isolate(Trace), clear_trace(),
              is_tracing, back(), forward(), can_go_back, can_go_forward, export(Path), shutdown()
    enums     Aside (SAVERS, INITIALISERS, SUMMARIES, GRADIENTS, UNCALLED), ColourBy (FAMILY, DTYPE,
              DEVICE, MEMORY, TIME), Trace (UPSTREAM, DOWNSTREAM, BETWEEN); values are menu titles
"""

from framewalk_app.gui.canvas.overlay import RunOverlay

__all__ = ["RunOverlay"]
