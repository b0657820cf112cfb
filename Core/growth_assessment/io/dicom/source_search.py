"""Finding the DICOM images that the images of a scene were read from, by their content."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from growth_assessment.core.errors import InputError
from growth_assessment.core.geometry import Array
from growth_assessment.core.scan import Scan, apply_affine, create_affine
from growth_assessment.core.scene_image import SceneImage
from growth_assessment.io.dicom.archive import extract_dicom
from growth_assessment.io.dicom.scan import order_slices, read_stack_scan
from growth_assessment.io.dicom.series import Slice, Stack, list_dicom_files, read_stacks
from growth_assessment.io.file_formats import is_dicom, is_zip
from growth_assessment.io.film import is_dicomdir, read_film

# A reader may rescale or invert the intensities. Noise alone keeps a repeated exposure below this.
_MIN_CORRELATION = 0.9999
_MAX_INDEX_RESIDUAL = 0.3  # in voxels; slice positions are often rounded


@dataclass(frozen=True, eq=False)
class DicomSource:
    """The DICOM frames of one film or scan.

    Attributes:
        slices: The frames, in the order of `grid`.
        grid: A scan's geometry, with placeholder voxels; None for a film.
        scene_to_source: The 4x4 matrix from the scene's IJK to that of `grid`; None for a film.
    """

    slices: Sequence[Slice]
    grid: Scan | None = None
    scene_to_source: Array | None = None


@contextmanager
def open_stacks(paths: Sequence[Path]) -> Iterator[list[Stack]]:
    """Yield the DICOM images in the files, directories and zip archives `paths`.

    An archive stays extracted until the context exits.

    Raises:
        InputError: A path does not exist, or `paths` hold no DICOM image.
    """
    with ExitStack() as extractions:
        files: list[Path] = []
        for path in paths:
            if not path.exists():
                raise InputError(
                    f"The DICOM source '{path.name}' does not exist. If it has moved, give its "
                    "current location."
                )
            files += _list_files(path.parent if is_dicomdir(path) else path, extractions)
        if not (stacks := read_stacks(files)):
            raise InputError(
                "The source holds no DICOM image, so there is no study to file the results under."
            )
        yield stacks


def _list_files(path: Path, extractions: ExitStack) -> Iterator[Path]:
    if path.is_dir():
        yield from list_dicom_files(path, include_subdirectories=True)
        for archive in sorted(filter(is_zip, path.rglob("[!.]*.[zZ][iI][pP]"))):
            with suppress(InputError):  # a directory may hold unrelated archives
                yield from _list_files(archive, extractions)
    elif is_zip(path):
        yield from _list_files(extractions.enter_context(extract_dicom(path)), extractions)
    elif is_dicom(path):
        yield path


def find_sources(image: SceneImage, stacks: Sequence[Stack]) -> list[DicomSource]:
    """Return the images among `stacks` that have the content of `image`."""
    sources = []
    for stack in stacks:
        if isinstance(image.sample, Scan):
            with suppress(InputError):  # an unreadable series is not the source
                sources += _match_scan(image, image.sample, stack)
        elif image.sample is not None and not stack.is_volume:
            sources += _match_films(image.sample, stack)
    return sources


def _match_films(pixels: Array, stack: Stack) -> Iterator[DicomSource]:
    for dicom_slice in stack.slices:
        with suppress(InputError):
            candidate = read_film(dicom_slice.path).pixels
            if candidate.shape == pixels.shape and _is_same_content(
                candidate[::3, ::3], pixels[::3, ::3]
            ):
                yield DicomSource([dicom_slice])


def _match_scan(image: SceneImage, sample: Scan, stack: Stack) -> list[DicomSource]:
    if not stack.is_volume:
        return []
    slices, ijk_to_ras = order_slices(stack)
    grid = Scan(np.broadcast_to(False, (len(slices), *stack.shape)), ijk_to_ras)
    scene_indices = sample.to_ras(np.argwhere(np.ones(sample.voxels.shape))[:, ::-1])
    scan = None
    for matrix in _list_index_mappings(image, grid):
        indices = apply_affine(matrix, scene_indices).round().astype(int)
        if ((indices >= 0) & (indices < grid.size)).all():
            scan = scan or read_stack_scan(stack)
            if _is_same_content(scan.voxels[*indices.T[::-1]], sample.voxels):
                return [DicomSource(slices, grid, matrix)]
    return []


def _list_index_mappings(image: SceneImage, grid: Scan) -> Iterator[Array]:
    """Yield the integer matrices that may lead from the IJK of `image` to that of `grid`."""
    for ijk_to_file in image.ijk_to_file:
        matrix = np.linalg.inv(grid.ijk_to_ras) @ ijk_to_file
        max_residuals = abs(matrix - matrix.round()) @ [*image.shape[::-1], 1]
        if max_residuals.max() <= _MAX_INDEX_RESIDUAL:
            yield matrix.round()
    if image.shape == grid.voxels.shape:  # a hardened transform changes only the coordinates
        yield np.eye(4)
        yield create_affine(np.diag([1, 1, -1]), np.array([0, 0, image.shape[0] - 1]))


def _is_same_content(first: Array, second: Array) -> bool:
    with np.errstate(invalid="ignore", divide="ignore"):  # a uniform image gives NaN
        return bool(abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) >= _MIN_CORRELATION)
