"""Sentences that run over line ends: finding them, joining them, and breaking them again."""
