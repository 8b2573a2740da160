"""CTranslate2, the peer that speed is measured against."""
