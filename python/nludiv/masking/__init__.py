"""Keeping personal data out of all that nludiv writes. The rules are in `rust/core/src/masking`."""

from nludiv.masking.masker import Masking

__all__ = ["Masking"]
