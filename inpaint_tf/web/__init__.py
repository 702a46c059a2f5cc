"""The browser editor: the HTTP API is in this package, and the static files are in `page/`."""
