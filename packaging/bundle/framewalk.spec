# The PyInstaller recipe. `make bundle` runs it.
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

from framewalk_app.desktop import identity, macos

here = Path(SPECPATH)

analysis = Analysis(
    [str(here / "main.py")],
    hookspath=[str(here / "hooks")],
    # Ops and commands are found at run time, where PyInstaller cannot follow.
    hiddenimports=collect_submodules("framewalk") + collect_submodules("framewalk_app"),
    datas=[
        *collect_data_files("framewalk_resources"),
        # These scripts run in the user's own Python, and so must stay files.
        *collect_data_files("framewalk.runtimes.child", include_py_files=True, excludes=["**/*.pyc"]),
        *collect_data_files("framewalk.verify", include_py_files=True, excludes=["**/*.pyc"]),
        *collect_data_files("onnxruntime", includes=["LICENSE", "ThirdPartyNotices.txt"]),
        *copy_metadata("framewalk", recursive=True),  # the version, and every library's licence
    ],
    excludes=[
        "PIL._avif",
        "PIL.ImageQt",
        "PIL.ImageTk",
        "pkg_resources",
        "pyqtgraph.examples",
        "pyqtgraph.opengl",
        "readline",
        "setuptools",
        "sqlite3",
        "tensorflow",
        "tkinter",
    ],
)
# Where the build's copy of Framewalk lay is of no use to anyone else.
unwanted = ("translations", "direct_url.json", "RECORD")
datas = [entry for entry in analysis.datas if not set(Path(entry[0]).parts) & set(unwanted)]
modules = PYZ(analysis.pure)
icon = None if sys.platform == "linux" else str(identity.ICON_PNG)


def executable(name, console):
    return EXE(modules, analysis.scripts, name=name, console=console, icon=icon, exclude_binaries=True)


executables = [executable("framewalk", console=sys.platform != "darwin")]
if sys.platform == "win32":
    executables.append(executable("framewalk-gui", console=False))
folder = COLLECT(*executables, analysis.binaries, datas, name="framewalk")

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name=f"{identity.NAME}.app",
        icon=icon,
        bundle_identifier=macos.BUNDLE_ID,
        info_plist=macos.info_plist(),
    )
