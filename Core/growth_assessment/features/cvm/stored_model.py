"""A custom `shape` model in the form that a scene stores: its arrays, without its path."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from growth_assessment.io.model_directory import SHIPPED_MODELS, Model

# In a case's temporary directory, from the worker to the scene. A hidden file is not published.
STORED_MODEL_FILE_NAME = ".shape-model.json"


def serialize_custom_model(model: Model) -> dict[str, Any] | None:
    """Return the card of `model` without its training details; None for the shipped model."""
    if _is_shipped(model):
        return None
    arrays = {name: values.tolist() for name, values in model.load_weights().items()}
    return {"task": model.card["task"], "sha256": model.card["sha256"], "arrays": arrays}


def resolve_shape_model(selected_model: Model, stored_card: Mapping[str, Any] | None) -> Model:
    """Return `selected_model` if it is a custom one, or else the stored model if there is one."""
    if stored_card and _is_shipped(selected_model):
        return Model(Path(), dict(stored_card))
    return selected_model


def _is_shipped(model: Model) -> bool:
    return model.directory.parent == SHIPPED_MODELS
