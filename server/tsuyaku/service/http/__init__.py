"""The HTTP interface: LibreTranslate's API and the page."""
