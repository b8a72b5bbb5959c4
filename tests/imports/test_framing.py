"""The published models' input, against the same steps spelt out on a whole frame."""

import cv2
import numpy as np
import pytest

from ai.input_spec import InputSpec
from ai.loop import loop_from_frames
from ai.published.echoprime import ECHOPRIME_VIEWS
from ai.published.panecho import PANECHO


@pytest.fixture(scope="module")
def frames():
    """Ten frames that move everywhere, so that the cone is the whole frame."""
    coarse = np.random.default_rng(0).integers(60, 200, (10, 60, 80, 3), np.uint8)
    return np.stack([cv2.resize(frame, (800, 600), interpolation=cv2.INTER_NEAREST) for frame in coarse])


def test_panecho_sees_the_middle_of_the_squeezed_frame_blue_first(frames):
    pixels = loop_from_frames(frames).pixels(PANECHO.blueprint.input)
    squeezed = np.stack([cv2.resize(frame, (256, 256), interpolation=cv2.INTER_AREA) for frame in frames])
    assert np.array_equal(pixels, squeezed[[*range(10), *[9] * 6], 16:240, 16:240, ::-1])


def test_echoprime_sees_the_zoomed_middle_of_the_first_frame_decoded_as_yuv(frames):
    (picture,) = loop_from_frames(frames).pixels(ECHOPRIME_VIEWS.blueprint.input)
    red, green, blue = frames[0, 60:540, 160:640].astype(float).transpose(2, 0, 1)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    u, v = (blue - luma) / 1.772, (red - luma) / 1.402
    bgr = np.dstack([luma + 2.032 * u, luma - 0.395 * u - 0.581 * v, luma + 1.14 * v])
    assert np.abs(picture - cv2.resize(bgr, (224, 224), interpolation=cv2.INTER_CUBIC)).max() < 4


def test_what_lies_outside_the_cone_is_black(frames):
    labelled = frames.copy()
    labelled[:, :, :250] = 255
    for release in (PANECHO, ECHOPRIME_VIEWS):
        pixels = loop_from_frames(labelled).pixels(release.blueprint.input)
        assert not pixels[:, :, :35].any()
        assert pixels[:, :, 70:].all()


def test_an_input_without_framing_is_written_without_the_key():
    assert "framing" not in InputSpec().model_dump()


def test_a_crop_to_the_cone_is_the_same_wherever_it_lies_in_the_frame(frames):
    spec = InputSpec(frames=4, size=64, framing={"region": "cone"})
    padded = np.pad(frames[:, :400, :400], ((0, 0), (40, 160), (320, 80), (0, 0)))
    pixels = loop_from_frames(padded).pixels(spec)
    assert np.array_equal(pixels, loop_from_frames(np.roll(padded, -240, axis=2)).pixels(spec))
    assert pixels[:, 3:-3, 3:-3].all()
