"""The groups of languages that OPUS-MT models name as their source. No library lists them."""

_ROMANCE = "an ast ca co es fr fur gl it la lad lij lmo mwl nap oc pt rm ro sc scn vec wa"
_WEST_GERMANIC, _NORTH_GERMANIC = "af de en fy gsw lb li nds nl sco yi", "da fo is nb nn no sv"
_EAST_SLAVIC, _WEST_SLAVIC = "be ru rue uk", "cs csb dsb hsb pl sk"
_SOUTH_SLAVIC = "bg bs hr mk sl sr"

GROUPS = {
    group: frozenset(members.split())
    for groups, members in {
        "romance roa itc": _ROMANCE,
        "gmw": _WEST_GERMANIC,
        "gmq scandinavia": _NORTH_GERMANIC,
        "gem north_eu": f"{_WEST_GERMANIC} {_NORTH_GERMANIC}",
        "zle": _EAST_SLAVIC,
        "zlw": _WEST_SLAVIC,
        "zls": _SOUTH_SLAVIC,
        "sla": f"{_EAST_SLAVIC} {_WEST_SLAVIC} {_SOUTH_SLAVIC}",
        "bat": "lt ltg lv",
        "cel celtic": "br cy ga gd gv kw",
        "fiu urj": "et fi hu se",
        "inc": "as bn gu hi mr ne or pa si ur",
        "dra": "kn ml ta te",
        "sem": "am ar he mt ti",
        "trk": "az ba kk ky tk tr tt ug uz",
    }.items()
    for group in groups.split()
}
