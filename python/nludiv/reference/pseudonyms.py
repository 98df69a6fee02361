"""The pseudonym of one id."""

import hmac

_SPACES = "".join(chr(code) for code in range(0x3001) if chr(code).isspace() and not 0x1C <= code <= 0x1F)
"""Unicode's white space. Python counts four control characters too."""


def pseudonym(id: str, key: bytes) -> str:
    """The first 16 hexadecimal digits of an HMAC-SHA-256, with the letters g to p in place of 0 to 9."""
    digits = hmac.digest(key, id.strip(_SPACES).encode(), "sha256").hex()[:16]
    return "masked-" + digits.translate(str.maketrans("0123456789", "ghijklmnop"))
