"""The logic of Django, Jinja, Liquid, Handlebars, Go and ERB templates, and WordPress's shortcodes.

No sentence runs across it, so that no word moves into another branch or out of a loop. What
only prints a value, such as {{ name }} or {% url "home" %}, is a placeholder instead.
"""

_BODY = r"(?:[^%{]++|%(?!\})|\{(?!%)){0,100}+%\}"
_OPEN = r"\{%[-+]?\s*+"


def _with_contents(opening: str, closing: str) -> str:
    """A pair of tags and all that lies between, up to the next pair of the same kind."""
    inside = rf"(?:[^{{]++|(?!{_OPEN}(?:{opening}|{closing})\b)\{{)*+"
    return rf"{_OPEN}(?:{opening})\b{_BODY}{inside}{_OPEN}(?:{closing})\b{_BODY}"


# A block with such a name fills an attribute or holds code: bodyclass, extra_js.
_CODE_BLOCK = r"block\s++\w{0,40}?(?:class|classes|cls|css|style|styles|js|scripts?|attrs?|url|_id)"
_STATEMENTS = (
    "if|elif|elsif|else|unless|case|when|for|empty|block|with|macro|call|filter|set|assign|capture"
    r"|load|extends|include|import|from|raw|verbatim|spaceless|autoescape|end\w*+"
)

_KINDS = (
    # The text of these is a message's id in a gettext catalogue.
    _with_contents("blocktrans|blocktranslate", "endblocktrans|endblocktranslate"),
    _with_contents(r"""trans(?!\s*+["'])""", "endtrans"),
    _with_contents("comment", "endcomment"),
    _with_contents(_CODE_BLOCK, "endblock"),
    rf"{_OPEN}(?:{_STATEMENTS})\b{_BODY}",
    r"\{#\s[^#]{0,2000}+#\}",
    r"\{\{[-~]?\s*+(?:[#/^!]|(?:if|range|with)\s|(?:else|end)(?=\s*+[-~]?\}\}| if))"
    r"[^{}]{0,200}+\}\}",
    r"<%\s(?:[^%<]++|%(?!>)|<(?!%)){0,100}+%>",
    # A shortcode has an attribute or a closing tag, which other words in brackets lack.
    r"\[/[a-z][\w-]{0,40}+\]|\[[a-z][\w-]{0,40}+ [\w-]{1,40}+=[^\[\]\n]{1,1000}+\]"
    r"|\[(?P<shortcode>[a-z][\w-]{0,40}+)\](?=.{0,2000}?\[/(?P=shortcode)\])",
)
TEMPLATE_LOGIC = rf"(?=\{{[%#{{]|<%|\[[a-z/])(?P<template>{'|'.join(_KINDS)})"
