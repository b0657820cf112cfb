"""The standard landmark names, and their aliases in other software and data sets."""

import re

_ALIASES = {
    "S": "Sella",
    "N": "Na, Nasion",
    "Or": "Orbitale",
    "Po": "Porion",
    "Ba": "Basion",
    "Ar": "Articulare, Articular",
    "Co": "Cd, Condylion, Condyle",
    "Ptm": "Pterygomaxillare, Pterygomaxillary fissure",
    "Pt": "Pterygoid, Pterygoid point, Pt point",
    "ANS": "Anterior nasal spine",
    "PNS": "Posterior nasal spine",
    "A": "A point, Point A, Subspinale",
    "B": "B point, Point B, Supramentale",
    "Pog": "Pg, Pogonion",
    "Gn": "Gnathion",
    "Me": "Menton",
    "Go": "Gonion, Mid gonion",
    "R": "Ramus",
    "U1": "UIT, UIE, UI edge, Upper incisor tip, Upper incisal incision",
    "L1": "LIT, LIE, LI edge, Lower incisor tip, Lower incisal incision",
    "U1A": "UIA, UI apex, Upper incisor apex",
    "L1A": "LIA, LI apex, Lower incisor apex",
    "U5": "UPM, Upper 2nd PM cusp tip",
    "L5": "LPM, Lower 2nd PM cusp tip",
    "U6": "UMT, U6 cusp, Upper molar cusp tip",
    "L6": "LMT, L6 cusp, Lower molar cusp tip",
    "Ns": "N', N`, Soft tissue nasion",
    "Pn": "Prn, Pronasale",
    "Cm": "Columella",
    "Sn": "Subnasale",
    "Ls": "Labrale superius, Upper lip",
    "Li": "Labrale inferius, Lower lip",
    "Pogs": "Pog', Pog`, Pg', Soft tissue pogonion",
}
LANDMARKS = tuple(_ALIASES)
VERTEBRA_POINTS = (
    *("C2p", "C2m", "C2a"),
    *(body + corner for body in ("C3", "C4") for corner in ("up", "ua", "lp", "m", "la")),
)


def _create_lookup_key(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.casefold()).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


_NAMES_BY_KEY = {_create_lookup_key(name): name for name in (*LANDMARKS, *VERTEBRA_POINTS)} | {
    _create_lookup_key(alias): name
    for name, aliases in _ALIASES.items()
    for alias in aliases.split(",")
}


def normalize_point_name(name: str) -> str:
    """Return the standard name for `name`. An unrecognized name is only stripped."""
    return _NAMES_BY_KEY.get(_create_lookup_key(name), name.strip())
