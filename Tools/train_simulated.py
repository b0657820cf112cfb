"""Train the two CBCT networks on heads simulated from real jaws. Run it again to resume."""

import argparse
import multiprocessing
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import torch
from joblib import Memory

from growth_assessment.features.canine.training.network_training import (
    TRAINERS,
    create_network,
    save_canine_model,
)
from growth_assessment.features.maxilla.architectures import DESIGNS, STRIDED_DESIGN
from growth_assessment.features.maxilla.normalization import NormalizedVolume
from growth_assessment.features.maxilla.training.examples import ExampleSampler
from growth_assessment.features.maxilla.training.simulated_examples import (
    HeadSources,
    create_example_sampler,
    open_example_stream,
    simulate_head,
)
from growth_assessment.io.model_directory import read_model
from growth_assessment.io.scan_files import read_scan
from growth_assessment.simulation.real_head import RealHead
from growth_assessment.simulation.real_jaws import RealJaw, extract_real_jaw, split_label_maps
from growth_assessment.training.provenance import TrainingRun
from growth_assessment.training.schedule import Schedule

BASIS = (
    "The model was trained on scans simulated from real jaws, and on one real CT. It was checked "
    "on simulated scans and on one real CBCT with erupted canines, and on no real impacted canine."
)
SOURCE = {
    "name": "heads simulated from ToothFairy3 label maps",
    "source": "Our simulator, with teeth and bones from a third party's nnU-Net labels "
    "(shreddedlines/dental-cbct-segmentation-pipeline) of ToothFairy3 scans (Bolelli et al.)",
    "terms": "That repository states no licence. It gives ToothFairy3 as CC BY-SA 4.0; another "
    "source says non-commercial",
}
CT_SOURCE = {
    "name": "one head CT, model-labelled, with its canines moved into impacted poses",
    "source": "The Visible Human male, courtesy of the U.S. National Library of Medicine",
    "terms": "Public domain, as third parties report",
    "cases": 1,
}
CT_LABELS_PATH = Path(__file__).resolve().parent.parent / "Labels/head-ct-jaw.model-labelled.nrrd"
SEEDS_PER_RUN = 1_000_000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of toothfairy3 and head-ct.nrrd")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--steps", type=int, nargs=2, required=True, help="localizer, then tooth")
    parser.add_argument("--batch", type=int, nargs=2, default=[2, 2], help="likewise")
    parser.add_argument("--learning-rate", type=float, nargs=2, default=[5e-3, 2e-3])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--design", choices=DESIGNS, default=STRIDED_DESIGN.name)
    parser.add_argument("--start", type=Path, help="a model whose matching networks are kept")
    parser.add_argument("--only", choices=TRAINERS, help="so that the two can train side by side")
    parser.add_argument("--workers", type=int, default=7, help="processes that simulate heads")
    parser.add_argument("--heads", type=int, default=1500, help="heads kept in memory, 11 MB each")
    parser.add_argument(
        "--cache", type=Path, help="for a CPU: simulate --heads heads once, into this directory"
    )
    return parser.parse_args()


def read_jaw(path: Path) -> RealJaw | None:
    return extract_real_jaw(read_scan(path))


def read_jaws(paths: list[Path], worker_count: int) -> list[RealJaw]:
    with multiprocessing.Pool(worker_count) as pool:
        return [jaw for jaw in pool.map(read_jaw, paths, chunksize=1) if jaw]


def read_real_head(path: Path) -> RealHead:
    volume = NormalizedVolume(read_scan(path))
    intensities = volume.downsample_volume(volume.scan.spacing_mm.min())
    return RealHead.from_scan(intensities, read_scan(CT_LABELS_PATH))


def open_sampler(
    arguments: argparse.Namespace, sources: HeadSources, is_whole_head: bool
) -> AbstractContextManager[ExampleSampler]:
    if arguments.cache:
        simulate = Memory(arguments.cache, verbose=0).cache(simulate_head, ignore=["sources"])
        return nullcontext(
            create_example_sampler(sources, is_whole_head, arguments.heads, simulate)
        )
    first_seed = arguments.seed * SEEDS_PER_RUN
    return open_example_stream(
        sources, is_whole_head, first_seed, arguments.workers, arguments.heads
    )


def main() -> None:
    arguments = parse_arguments()
    torch.set_flush_denormal(True)  # Denormal gradients are very slow on a CPU.
    start = arguments.start and read_model(arguments.start)
    design = DESIGNS[arguments.design]
    options = "--steps {} {} --batch {} {}".format(*arguments.steps, *arguments.batch)
    options += " --learning-rate {} {}".format(*arguments.learning_rate)
    options += f" --seed {arguments.seed} --design {design.name} --heads {arguments.heads}"
    options += " --cache CACHE" * bool(arguments.cache) + " --start EARLIER" * bool(start)
    command = f"python Tools/train_simulated.py DATA/cbct {options} -o MODEL"
    run = TrainingRun(arguments.output, command, seed=arguments.seed)
    run.claim_work_directory([], (run.command, start and start.name))
    training_paths, held_out_paths = split_label_maps(arguments.data / "toothfairy3")
    jaws = Memory(arguments.cache, verbose=0).cache(read_jaws)(training_paths, arguments.workers)
    print(f"{len(jaws)} of {len(training_paths)} training jaws are usable")
    sources = HeadSources(jaws, read_real_head(arguments.data / "head-ct.nrrd"))

    networks = {}
    for index, name in enumerate(TRAINERS):
        if arguments.only not in (None, name):
            continue
        schedule = Schedule(
            arguments.steps[index],
            arguments.batch[index],
            arguments.learning_rate[index],
            seed=run.seed,
        )
        with open_sampler(arguments, sources, is_whole_head=name == "locator") as sample_example:
            network = networks[name] = create_network(design, name, start, run.seed)
            checkpoint = run.work_directory / f"{name}.pt"
            TRAINERS[name](network, sample_example, schedule, checkpoint)
    if arguments.only:
        return
    held_out = [path.name.split(".")[0] for path in held_out_paths]
    card = run.build_card_entries([]) | {"basis": BASIS}
    card["training_data"] = [SOURCE | {"cases": len(jaws), "held_out": held_out}, CT_SOURCE]
    if start:
        card["started_from"] = start.name
        card["earlier_commands"] = [*start.card.get("earlier_commands", []), start.card["command"]]
    print(save_canine_model(run.model_directory, design, card, networks).name)


if __name__ == "__main__":
    main()
