"""Drawing landmarks and lines over a region of a film."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from growth_assessment.core.geometry import Array, Point, create_similarity, transform_points
from growth_assessment.core.image_pyramid import ImagePyramid
from growth_assessment.core.tracing import Tracing
from growth_assessment.reporting import colors
from growth_assessment.reporting.label_layout import LabelLayout

type Lines = Mapping[str, Sequence[Array]]  # paths in film pixels, by key of colors.LINES
_OVERSAMPLING = 2  # Pillow's lines have no antialiasing


def build_review_ellipses(tracing: Tracing) -> list[Array]:
    """Return the outlines of the confidence ellipses of the flagged landmarks."""
    landmarks = (tracing.landmarks[name] for name in tracing.flagged_names)
    return [
        landmark.ellipse.compute_outline(landmark.pixel)
        for landmark in landmarks
        if landmark.ellipse and landmark.pixel
    ]


class OverlayCanvas:
    """An image of a film region on which annotations are drawn in film pixel coordinates.

    The region is the bounding box of `visible_points` in the upright frame `axes`, extended by
    `margin` times its longer side.
    """

    def __init__(
        self,
        film: ImagePyramid,
        visible_points: Array,
        axes: Array,
        margin: float,
        height_pixels: int,
    ) -> None:
        upright = transform_points(np.linalg.inv(axes), visible_points)
        low, high = np.nanmin(upright, axis=0), np.nanmax(upright, axis=0)
        border = margin * (max(high - low) or 500)
        width, height = high - low + 2 * border
        scale = max(height, width / 1.5) / height_pixels
        to_film = axes @ create_similarity(scale, shift=low - border)
        intensities = film.resample_patch(to_film, round(width / scale), round(height / scale))
        self._background = Image.fromarray(intensities).convert("RGB")
        self._overlay_layer = Image.new(
            "RGBA", [side * _OVERSAMPLING for side in self._background.size]
        )
        self._draw = ImageDraw.Draw(self._overlay_layer)
        self._to_overlay = create_similarity(_OVERSAMPLING, shift=(0.5, 0.5)) @ np.linalg.inv(
            to_film
        )
        self._stroke_unit = _OVERSAMPLING * max(height_pixels / 1000, 0.8)
        self._font = ImageFont.load_default(19 * self._stroke_unit)
        self._label_layout = LabelLayout(self._overlay_layer.size, 6 * self._stroke_unit)

    def draw_lines(self, lines: Lines, width: float = 1.7) -> None:
        """Draw each polyline in the color of its group."""
        for group, paths in lines.items():
            for path in paths:
                corners = transform_points(self._to_overlay, path).ravel().tolist()
                self._draw.line(
                    corners, (*colors.LINES[group], 225), round(width * self._stroke_unit)
                )

    def draw_curves(self, curves: Lines) -> None:
        """Draw densely sampled polylines with a black outline. Later labels avoid them."""
        for group, paths in curves.items():
            for path in paths:
                self.draw_outlined_line(path, colors.LINES[group])
                self._label_layout.add_curve(transform_points(self._to_overlay, path))

    def draw_outlined_line(self, ends: Array, color: colors.Color) -> None:
        """Draw a line with a black outline, which stays visible over bright teeth."""
        coordinates = transform_points(self._to_overlay, ends).ravel().tolist()
        self._draw.line(coordinates, (0, 0, 0, 170), round(4.5 * self._stroke_unit))
        self._draw.line(coordinates, color, round(2.2 * self._stroke_unit))

    def draw_tracing(self, tracing: Tracing, show_labels: bool = True) -> None:
        """Draw the landmarks, colored by origin and review state, and the review ellipses."""
        self.draw_lines({"ellipses": build_review_ellipses(tracing)})
        point_colors = {}
        for name, pixel in tracing.points.items():
            landmark = tracing.landmarks[name]
            origin_color = colors.CONFIDENT if landmark.origin == "automatic" else colors.MANUAL
            point_colors[name] = colors.NEEDS_REVIEW if landmark.review else origin_color
            self.draw_dot(pixel, point_colors[name])
        if show_labels:
            for name, pixel in tracing.points.items():
                self.draw_label(pixel, name, point_colors[name])

    def draw_dot(self, pixel: Point, color: colors.Color, size: float = 4.5) -> None:
        """Draw a filled circle with a black outline."""
        center = transform_points(self._to_overlay, np.array(pixel))
        radius = size * self._stroke_unit
        self._draw.circle(center.tolist(), radius, color, "black", round(self._stroke_unit))
        self._label_layout.add_dot(center, radius)

    def draw_label(self, pixel: Point, text: str, color: colors.Color) -> None:
        """Draw `text` beside `pixel`, clear of dots, labels, the image's edges and curves."""
        center = transform_points(self._to_overlay, np.array(pixel))
        half_size = np.array([self._font.getlength(text) / 2, 9 * self._stroke_unit])
        box, is_distant = self._label_layout.add_label(center, half_size)
        if is_distant:
            leader = [*center, *center.clip(box[:2], box[2:])]
            self._draw.line(leader, color, round(self._stroke_unit))
        self._draw_text(box[:2] + half_size, text, color, "mm")

    def draw_note(self, pixel: Point, text: str, color: colors.Color) -> None:
        """Draw `text` above and to the right of `pixel`."""
        corner = (
            transform_points(self._to_overlay, np.array(pixel))
            + np.array([40, 0]) * self._stroke_unit
        )
        self._draw_text(corner, text, color, "ld")

    def _draw_text(self, position: Array, text: str, color: colors.Color, anchor: str) -> None:
        stroke_width = round(1.5 * self._stroke_unit)
        self._draw.text(
            position.tolist(),
            text,
            color,
            self._font,
            anchor,
            stroke_width=stroke_width,
            stroke_fill="black",
        )

    def render_image(self) -> Image.Image:
        """Return the film region with the annotations composited over it."""
        overlay = self._overlay_layer.reduce(_OVERSAMPLING)
        image = self._background.copy()
        image.paste(overlay, mask=overlay)
        return image
