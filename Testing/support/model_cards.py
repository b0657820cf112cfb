"""The keys of the cards that `train` writes. Users' models depend on them, so they never change."""

from growth_assessment.io.files import read_json
from growth_assessment.io.model_directory import SHIPPED_MODELS
from support.stored_keys import list_file_keys, list_json_keys


def _create_schema(names, **children):
    return dict.fromkeys(names.split()) | children


_COMMON = _create_schema(
    "format_version task architecture preprocessing labels command seed made_by sha256",
    training_data=[_create_schema("name cases source terms")],
    fingerprints=_create_schema("train valid test"),
)
_NETWORK = _create_schema("name size_pixels field_mm blocks")
_CONFIDENCE = _create_schema("covariance_factor review_spread_mm always_doubtful")
_FUSION = _create_schema("weights offsets")
_SCHEDULE = _create_schema("steps batch learning_rate weight_decay seed")
_SCHEMAS = {
    "landmarks": _create_schema(
        "mean_tracing",
        architecture=dict.fromkeys(("finder", "tracer", "refiner"), _NETWORK),
        confidence={"COHORT": _CONFIDENCE | _create_schema("usual_spreads_mm")},
    ),
    "templates": _create_schema(
        "",
        architecture=_create_schema("vectors mm_per_pixel"),
        confidence={"COHORT": _create_schema("covariance_factor")},
    ),
    "vertebrae": _create_schema("started_from", architecture=_NETWORK, confidence=_CONFIDENCE),
    "cvm": _create_schema("members phase_basis prior", pools={"image": _FUSION}),
    "shape": _create_schema(
        "prior arrays", architecture=_create_schema("shape gaussian kernel discretised")
    ),
    "canine": _create_schema(
        "basis design",
        preprocessing={
            "locator": _create_schema("voxel_mm window"),
            "tooth": _create_schema("voxel_mm patch"),
        },
    ),
    "suture": _create_schema(
        "target members prior basis",
        pool=_FUSION,
        schedule=_SCHEDULE,
        grid=[_SCHEDULE | _create_schema("valid_mean_auc")],
    ),
}


def assert_card_keys(model, *optional_keys):
    """Assert that the stored card has exactly its task's keys and `optional_keys`."""
    card = read_json(model.directory / "card.json")
    card["training_data"] = card["training_data"][:1]  # The rest is copied from the initial model.
    for key in card.keys() & {"mean_tracing", "arrays", "label_sd_mm"}:  # Their keys are data.
        card[key] = None
    cohort_name = card["training_data"][0]["name"]
    keys = {key.replace(f"/{cohort_name}", "/COHORT") for key in list_json_keys(card, "")}
    schema = _COMMON | _SCHEMAS[card["task"]] | dict.fromkeys(optional_keys)
    expected = set(list_json_keys(schema, ""))
    assert keys == expected, f"added: {keys - expected}, missing: {expected - keys}"


def assert_shipped_tensor_names(model):
    """Assert that the model stores the tensor names of the shipped model of its task."""
    shipped_directory = SHIPPED_MODELS / model.card["task"]
    names = set(list_file_keys(model.directory / "weights.safetensors"))
    expected = set(list_file_keys(shipped_directory / "weights.safetensors"))
    assert names == expected, f"added: {names - expected}, missing: {expected - names}"
