"""A canine model's card selects its networks, for inference and for fine-tuning."""

from pathlib import Path

import numpy as np
import pytest
import torch

from growth_assessment.core.errors import InputError
from growth_assessment.core.jaw_anatomy import CLASSES, DETAILED_CLASSES, MOLAR
from growth_assessment.core.scan import Scan
from growth_assessment.features.canine.training.network_training import (
    create_network,
    save_canine_model,
)
from growth_assessment.features.maxilla.architectures import (
    GROUP_NORM_DESIGN,
    STRIDED_DESIGN,
    get_design,
)
from growth_assessment.features.maxilla.inference.localizer import MaxillaLocalizer
from growth_assessment.io.model_directory import Model, read_model

NETWORKS = ("locator", "tooth")


def test_a_card_without_a_design_has_the_group_norm_networks():
    assert get_design(Model(Path("released"), {})) is GROUP_NORM_DESIGN
    with pytest.raises(InputError, match="needs a newer"):
        get_design(Model(Path("future"), {"design": "unknown"}))


def test_a_strided_model_is_stored_and_its_subclasses_map_to_the_common_classes(tmp_path):
    networks = {name: create_network(STRIDED_DESIGN, name, None, 0) for name in NETWORKS}
    networks["locator"].head.bias.data[DETAILED_CLASSES.index("third molar")] = 50
    save_canine_model(tmp_path, STRIDED_DESIGN, {}, networks)
    model = read_model(tmp_path)
    assert (tmp_path / "weights.safetensors").stat().st_size < 6e6
    assert create_network(get_design(model), "locator", model, 0).head.bias.max() == 50

    overview = Scan(np.ones((90, 90, 90), np.float32), np.eye(4))
    center = np.full(3, 44.5)
    window = MaxillaLocalizer(model).predict_window(overview, np.eye(3), center)
    assert (window.classes == MOLAR).all()
    probabilities = window.compute_probabilities(center[None])
    np.testing.assert_allclose(probabilities[0], np.eye(len(CLASSES))[MOLAR], atol=1e-5)


def test_batch_norms_freeze_their_statistics_after_the_stated_steps():
    network = create_network(STRIDED_DESIGN, "tooth", None, 0).train()
    network.statistics_step_count = 2
    means = []
    for _ in range(3):
        network(torch.ones(1, 2, 8, 40, 16))
        means.append(network.down[0][1].running_mean.tolist())
    assert means[0] != means[1] == means[2]


def test_only_networks_of_the_same_architecture_start_from_an_initial_model(tmp_path):
    networks = {name: create_network(GROUP_NORM_DESIGN, name, None, 0) for name in NETWORKS}
    networks["tooth"].head.bias.data[:] = 50
    model = save_canine_model(tmp_path, GROUP_NORM_DESIGN, {}, networks)
    assert create_network(GROUP_NORM_DESIGN, "tooth", model, 0).head.bias.min() == 50
    assert create_network(STRIDED_DESIGN, "tooth", model, 0).head.bias.max() < 1
