"""What runs in the helper. Its Python may be old, and need not have Framewalk.

This folder is the first on that Python's path, so no file here may have a package's name.
"""
