"""Save and load fitted models without pickle."""

from sksegrec.persistence.files import load_model, save_model

__all__ = ["load_model", "save_model"]
