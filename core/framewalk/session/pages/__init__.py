"""A session as HTML: the same pieces serve a notebook and the report."""
