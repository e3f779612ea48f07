"""Dresses the application in a theme."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QApplication

from framewalk_app.gui.theme import DARK, LIGHT, THEMES, Theme
from framewalk_resources import FOLDER

_TICK = (FOLDER / "icons" / "tick.svg").as_posix()


def current_theme() -> Theme:
    """The theme in use. A widget hears of a change by its PaletteChange event."""
    return DARK if QGuiApplication.palette().window().color().name() == DARK.window else LIGHT


def theme_named(name: str) -> Theme:
    """Any name but a theme's follows the desktop."""
    is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    return THEMES.get(name, DARK if is_dark else LIGHT)


def apply_palette(theme: Theme) -> None:
    if QApplication.style().name() != "fusion":
        QApplication.setStyle("Fusion")
    QApplication.setPalette(theme.palette())


def style_sheet(theme: Theme) -> str:
    """Flattens Fusion. It is set on the main window, and so reaches its dialogs and menus."""
    hover = theme.tint(theme.muted, 0.2).name()
    chosen = theme.tint(theme.accent, 0.22).name()
    edge = theme.tint(theme.border, 0.75).name()
    line = f"1px solid {edge}"
    return f"""
        QSplitter::handle {{ background: {edge}; }}
        QSplitter::handle:horizontal {{ width: 1px; }}
        QSplitter::handle:vertical {{ height: 1px; }}
        QMainWindow::separator {{ background: {edge}; width: 1px; height: 1px; }}
        QMainWindow::separator:hover {{ background: {theme.accent}; }}
        QDockWidget {{ border: 4px solid {theme.window}; }}
        QFrame#panelTitle {{ background: {theme.window}; }}
        QFrame#panelTitle QToolButton, QToolButton#problems {{
            border: none; border-radius: 4px; padding: 1px; color: {theme.muted}; }}
        QFrame#panelTitle QToolButton:hover, QToolButton#problems:hover,
        QToolButton#problems:focus {{ background: {hover}; }}
        QToolButton#problems {{ color: {theme.warning}; padding: 0 4px; }}
        QToolBar QToolButton::menu-indicator {{ image: none; }}
        QToolButton#menu {{ border: none; border-radius: 4px; padding: 3px 12px 3px 3px; }}
        QToolButton#menu:hover, QToolButton#menu:focus {{ background: {hover}; }}
        QToolButton#menu::menu-indicator {{ subcontrol-position: right center; right: 3px; }}
        QWidget#surface {{ background: {theme.surface}; }}
        QMenuBar, QStatusBar {{ background: {theme.window}; }}
        QMenuBar::item {{ padding: 3px 8px; }}
        QMenuBar::item:selected {{ background: {hover}; }}
        QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
        QMenu {{ background: {theme.window}; border: 1px solid {theme.border}; padding: 3px 0; }}
        QMenu::item:selected {{ background: {chosen}; color: {theme.text}; }}
        QStatusBar::item {{ border: none; }}
        QToolBar {{ background: {theme.window}; border: none; border-bottom: {line};
                    padding: 2px 6px; spacing: 2px; }}
        QToolBar::separator {{ border-left: {line}; width: 0; margin: 4px 6px; }}
        QToolBar QToolButton, QTabBar QToolButton#close {{ border: none; border-radius: 4px; }}
        QToolBar QToolButton {{ padding: 1px 3px; }}
        QToolBar QToolButton:hover, QToolBar QToolButton:focus,
        QTabBar QToolButton#close:hover {{ background: {hover}; }}
        QToolBar QToolButton:pressed, QToolBar QToolButton:checked {{ background: {chosen}; }}
        QWidget#surface QToolButton:checked {{ background: {chosen}; border-radius: 4px;
                                               border: 1px solid {chosen}; }}
        QTabWidget::pane {{ border: none; }}
        QTabBar {{ qproperty-drawBase: 0; }}
        QTabBar::tab {{ background: {theme.window}; color: {theme.muted}; padding: 4px 8px;
                        border: none; border-top: 2px solid transparent; }}
        QTabBar::tab:hover {{ color: {theme.text}; }}
        QTabBar::tab:selected {{ background: {theme.surface}; color: {theme.text};
                                 border-top-color: {theme.accent}; }}
        QTabBar::tab:selected:focus {{ background: {chosen}; }}
        QHeaderView::section {{ background: {theme.surface}; color: {theme.muted}; border: none;
                                border-bottom: {line}; border-right: {line}; padding: 3px 6px; }}
        QHeaderView::up-arrow, QHeaderView::down-arrow {{ width: 10px; height: 10px; }}
        QAbstractItemView {{ selection-background-color: {chosen}; selection-color: {theme.text}; }}
        QTreeView::item, QListView::item {{ padding: 2px 0; }}
        QTreeView::item:selected, QListView::item:selected {{ background: {chosen};
                                                              color: {theme.text}; }}
        QScrollBar {{ background: {theme.surface}; width: 11px; height: 11px; }}
        QScrollBar:horizontal {{ width: auto; }}
        QScrollBar:vertical {{ height: auto; }}
        QScrollBar::handle {{ background: {theme.border}; border-radius: 3px; margin: 2px; }}
        QScrollBar::handle:vertical {{ min-height: 24px; }}
        QScrollBar::handle:horizontal {{ min-width: 24px; }}
        QScrollBar::handle:hover {{ background: {theme.disabled}; }}
        QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
        QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
        QLineEdit {{ background: {theme.surface}; border: 1px solid {theme.border};
                     border-radius: 3px; padding: 2px; }}
        QLineEdit#shape {{ background: transparent; padding: 0 2px; }}
        QLineEdit:focus {{ border-color: {theme.accent}; }}
        QAbstractSpinBox QLineEdit, QComboBox QLineEdit {{ border: none; padding: 0; }}
        QCheckBox::indicator, QAbstractItemView::indicator {{
            width: 12px; height: 12px; border: 1px solid {theme.muted}; border-radius: 3px; }}
        QCheckBox::indicator:checked, QAbstractItemView::indicator:checked {{
            background: {theme.accent}; border-color: {theme.accent}; image: url("{_TICK}"); }}
        QPushButton {{ background: {theme.surface}; border: 1px solid {theme.border};
                       border-radius: 4px; padding: 4px 12px; }}
        QPushButton:hover {{ background: {hover}; }}
        QPushButton:focus, QPushButton:default {{ border-color: {theme.accent}; }}
        QPushButton#primary:enabled {{ background: {theme.accent}; color: {theme.surface};
                                       border-color: {theme.accent}; font-weight: 600; }}
        QPushButton#primary:focus {{ border-color: {theme.text}; }}
        QPushButton#card {{ border-radius: 6px; padding: 0; }}
        QPushButton#card:hover {{ background: {theme.tint(theme.accent, 0.08).name()}; }}
        QFrame#card {{ background: {theme.canvas}; border: {line}; border-radius: 6px; }}
        QFrame#banner {{ background: {theme.tint(theme.current, 0.2).name()};
                         border-bottom: {line}; }}
        CommandPalette {{ border: 1px solid {theme.muted}; }}
        QLabel#note {{ background: {theme.tint(theme.warning).name()}; padding: 6px;
                       border-left: 3px solid {theme.warning}; }}
        QLabel#warning {{ color: {theme.warning}; }}
        QLabel#error {{ color: {theme.error}; }}
        QLabel#muted {{ color: {theme.muted}; }}
        QLabel#heading {{ color: {theme.muted}; font-weight: 600; }}
        QToolTip {{ background: {theme.surface}; color: {theme.text}; border: {line};
                    padding: 3px; }}
    """
