"""The colours of the whole application, light and dark. Each has one meaning."""

from dataclasses import dataclass

from PySide6.QtGui import QColor, QPalette


@dataclass(frozen=True)
class Theme:
    """Every colour is a "#rrggbb" string."""

    name: str
    window: str  # behind toolbars and panel titles
    surface: str  # behind lists, fields and nodes
    canvas: str
    border: str
    text: str
    muted: str  # secondary text
    disabled: str  # what does not apply, is dead or has not run
    accent: str  # the selection and the focus
    current: str  # where the debugger stands
    error: str  # faults, NaN and breakpoints
    warning: str
    success: str  # written, passed, equal
    loop: str  # loops, iterations and back edges
    branch: str  # conditionals
    edge: str
    series: tuple[str, ...]  # for classes with no order, such as op families; grey comes last
    heat: tuple[str, ...]  # from little to much

    @property
    def is_dark(self) -> bool:
        return QColor(self.window).lightness() < 128

    def tint(self, colour: str, strength: float = 0.15) -> QColor:
        """A wash of `colour` over the surface, on which text stays readable."""
        return blend(self.surface, colour, strength)

    def severity(self, severity: str) -> str:
        return {"error": self.error, "warning": self.warning, "edit": self.accent}.get(
            severity, self.muted
        )

    def palette(self) -> QPalette:
        """For QApplication.setPalette, under the Fusion style."""
        role = QPalette.ColorRole
        palette = QPalette(QColor(self.window), QColor(self.window))
        for colour, roles in (
            (self.surface, (role.Base, role.ToolTipBase, role.HighlightedText)),
            (self.canvas, (role.AlternateBase,)),
            (self.text, (role.Text, role.WindowText, role.ButtonText, role.ToolTipText)),
            (self.muted, (role.PlaceholderText,)),
            (self.border, (role.Mid,)),
            (self.accent, (role.Highlight, role.Link, role.Accent)),
        ):
            for each in roles:
                palette.setColor(each, QColor(colour))
        for each in (role.Text, role.WindowText, role.ButtonText):
            palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(self.disabled))
        return palette


def blend(base: str, colour: str, strength: float) -> QColor:
    start, end = QColor(base), QColor(colour)
    return QColor(
        round(start.red() + (end.red() - start.red()) * strength),
        round(start.green() + (end.green() - start.green()) * strength),
        round(start.blue() + (end.blue() - start.blue()) * strength),
    )


LIGHT = Theme(
    name="light",
    window="#eff1f4",
    surface="#ffffff",
    canvas="#f9fafb",
    border="#c9ced6",
    text="#1c2330",
    muted="#566070",
    disabled="#a0a7b2",
    accent="#1f66d6",
    current="#e09b00",
    error="#cf2f35",
    warning="#b85c00",
    success="#1d7f45",
    loop="#7a4fd0",
    branch="#0b7f86",
    edge="#737d8c",
    series=("#3f7fd0", "#3d9a5b", "#d9822b", "#1fa0a8", "#c45a9c", "#8a68d0", "#a08c2c", "#7d8796"),
    heat=("#f4dfa6", "#f2bb66", "#e88c45", "#d4573a", "#a32638"),
)

DARK = Theme(
    name="dark",
    window="#262a31",
    surface="#1e2127",
    canvas="#17191e",
    border="#434a56",
    text="#e2e6ec",
    muted="#a0a9b7",
    disabled="#636b78",
    accent="#62a0ff",
    current="#ffc233",
    error="#ff6f70",
    warning="#f59e4c",
    success="#55c483",
    loop="#b195f5",
    branch="#4cc3c9",
    edge="#8791a1",
    series=("#6aa3ec", "#62bd80", "#eda15a", "#4cc0c7", "#e086bd", "#a98ee8", "#c7b455", "#939dac"),
    heat=("#5c5236", "#93713a", "#c9833f", "#ee7648", "#ff5c66"),
)

THEMES = {theme.name: theme for theme in (LIGHT, DARK)}
