"""From the texts of a request to their translations: routing, searches, checks and results."""
