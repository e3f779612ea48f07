"""Image and detection ops against TensorFlow."""

import io

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from tests.ops.pictures import AWKWARD_CHUNKS, with_chunk
from tests.oracle.harness import check_op, check_op_fails, draw, seeded
from tests.oracle.verdicts import check_op_or_refusal

PIXELS = ("float32", "uint8", "float64", "int32", "float16")
ALIGNMENTS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("attrs", ALIGNMENTS)
@pytest.mark.parametrize("method", ["NearestNeighbor", "Bilinear", "Bicubic"])
def test_resizing(method, attrs, seed):
    rng = seeded(method, attrs, seed)
    old, new = rng.integers(1, 14, (2, 2)).tolist()
    images = draw(rng, (2, *old, 1 + seed % 4), PIXELS[seed % 5], 0, 255)
    (resized,) = check_op(f"Resize{method}", images, new, **attrs)[1]
    original = old if method == "NearestNeighbor" else images.astype(np.float32)
    check_op(f"Resize{method}Grad", draw(rng, resized.shape), original, **attrs)


@pytest.mark.parametrize("seed", range(20))
def test_area_resizing(seed):
    rng = seeded("area", seed)
    old, new = rng.integers(1, 20, (2, 2)).tolist()
    images = draw(rng, (2, *old, 1 + seed % 4), PIXELS[seed % 5], 0, 255)
    check_op("ResizeArea", images, new, align_corners=seed % 2 == 0)


@pytest.mark.parametrize("method", ["NearestNeighbor", "Bilinear", "Bicubic", "Area"])
def test_resizing_at_the_edges(method):
    images = draw(seeded(method), (1, 7, 6, 2))
    images[0, 3, 2, 0] = np.nan
    for size in [3, 4], [7, 6], [9, 13]:
        check_op(f"Resize{method}", images, size)
    check_op(f"Resize{method}", images[:0], [2, 2])
    check_op_fails(f"Resize{method}", images, [0, 2])
    check_op_fails(f"Resize{method}", images[:, :0], [2, 2])
    check_op_fails(f"Resize{method}", images, [2, 2, 2])


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_crop_and_resize(method, seed):
    rng = seeded(method, seed)
    images = draw(rng, (2, *rng.integers(1, 9, 2), 3), PIXELS[seed % 5], 0, 255)
    boxes = np.vstack([draw(rng, (5, 4), low=-0.2, high=1.2), np.float32([0, 0, 1, 1])])
    owners, size = draw(rng, (6,), "int32", 0, 1), draw(rng, (2,), "int32", 1, 8)
    check_op("CropAndResize", images, boxes, owners, size, method=method, extrapolation_value=-2.0)
    check_op("CropAndResize", images, boxes[:0], owners[:0], size)
    check_op_fails("CropAndResize", images, boxes, owners - 2, size)


@pytest.mark.parametrize("fill_mode", ["CONSTANT", "REFLECT", "WRAP", "NEAREST"])
@pytest.mark.parametrize("interpolation", ["NEAREST", "BILINEAR"])
@pytest.mark.parametrize("seed", range(4))
def test_projective_transform(seed, interpolation, fill_mode):
    rng = seeded(seed, interpolation, fill_mode)
    images = draw(rng, (2, 1 + 2 * seed, 4, 2), PIXELS[seed], 0, 255)
    transforms = draw(rng, (1 + seed % 2, 8), low=-2, high=2)
    transforms[:, 6:] = [-0.25, 0] if seed == 2 else [0.01, 0.03]
    attrs = {"interpolation": interpolation, "fill_mode": fill_mode}
    check_op("ImageProjectiveTransformV2", images, transforms, [6, 7], **attrs)
    check_op("ImageProjectiveTransformV3", images, transforms, [8, 3], 7.5, **attrs)


def detections(rng, *shape):
    return draw(rng, (*shape, 4), low=-0.2, high=1.2), draw(rng, shape, low=0, high=1)


@pytest.mark.parametrize("seed", range(10))
def test_suppression(seed):
    rng = seeded("suppression", seed)
    boxes, scores = detections(rng, 5 * seed)
    scores = scores.round(1)
    boxes[::7, 2] = boxes[::7, 0]
    count, threshold = int(rng.integers(30)), (0.0, 0.2, 0.5, 1.0)[seed % 4]
    padded = {"pad_to_max_output_size": seed % 2 == 0}
    check_op("NonMaxSuppression", boxes, scores, count, iou_threshold=threshold)
    check_op("NonMaxSuppressionV2", boxes, scores, count, threshold)
    check_op("NonMaxSuppressionV3", boxes, scores, count, threshold, 0.3)
    check_op("NonMaxSuppressionV4", boxes, scores, count, threshold, 0.3, **padded)
    for sigma in 0.0, 0.4:
        check_op("NonMaxSuppressionV5", boxes, scores, count, threshold, 0.1, sigma, **padded)
    table = draw(rng, (len(scores),) * 2, low=0, high=0.6).round(1)
    check_op("NonMaxSuppressionWithOverlaps", table, scores, count, 0.5, 0.2)


def test_invalid_suppression():
    boxes, scores = detections(seeded("invalid"), 4)
    check_op_fails("NonMaxSuppressionV2", boxes, scores, 2, 1.5)
    check_op_fails("NonMaxSuppressionV2", boxes, scores[1:], 2, 0.5)
    check_op_fails("NonMaxSuppressionV2", boxes[:, 1:], scores, 2, 0.5)
    check_op_fails("NonMaxSuppressionV5", boxes, scores, 2, 0.5, 0.0, -1.0)


@pytest.mark.parametrize("seed", range(8))
def test_combined_suppression(seed):
    rng = seeded("combined", seed)
    boxes, scores = detections(rng, 2, 12, 3)
    boxes = boxes[:, :, : 1 + seed % 2 * 2]
    attrs = {"pad_per_class": seed % 4 > 1, "clip_boxes": seed > 3}
    check_op("CombinedNonMaxSuppression", boxes, scores, 1 + seed, 14, 0.3, 0.4, **attrs)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("op", ["RGBToHSV", "HSVToRGB"])
def test_colour_spaces(op, dtype):
    rng = seeded(op, dtype)
    for shape in (3,), (0, 3), (2, 40, 3):
        check_op(op, draw(rng, shape, dtype, 0, 1).round(1))
    check_op(op, draw(rng, (50, 3), dtype, -2, 3))
    check_op_fails(op, draw(rng, (2, 4), dtype))


@pytest.mark.parametrize("amount", [-1.0, -0.3, 0.0, 0.45, 2.6])
@pytest.mark.parametrize("op", ["AdjustContrastv2", "AdjustHue", "AdjustSaturation"])
def test_adjustments(op, amount):
    rng = seeded(op, amount)
    check_op(op, draw(rng, (2, 5, 6, 3), low=0, high=1).round(1), amount)
    check_op(op, draw(rng, (5, 6, 3), low=-50, high=255), amount)
    check_op_fails(op, draw(rng, (5, 3)), amount)


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_drawing_boxes(channels):
    rng = seeded("drawing", channels)
    images = draw(rng, (3, 20, 17, channels))
    boxes = draw(rng, (3, 24, 4), low=-0.4, high=1.1) + np.float32([0, 0, 0.3, 0.3])
    check_op("DrawBoundingBoxes", images, boxes)
    check_op("DrawBoundingBoxesV2", images, boxes, draw(rng, (3, 4)))
    check_op("DrawBoundingBoxesV2", images, boxes, draw(rng, (0, 4)))


def picture(mode, size=(21, 18), seed=0):
    pixels = draw(seeded(mode, seed), (*size, 4), "uint8", 0, 255)
    if mode == "I;16":
        return Image.fromarray(pixels.view(np.uint16)[..., 0])
    return Image.fromarray(pixels).convert("RGB" if mode == "P" else "RGBA").convert(mode)


def file_of(image, file_format, **options):
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()


@pytest.mark.parametrize("channels", [0, 1, 3, 4])
@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"])
def test_decoding_png(mode, channels):
    if (mode, channels) == ("1", 4):
        pytest.skip("TensorFlow makes a one-bit image almost transparent")
    file = file_of(picture(mode), "PNG")
    for dtype in "uint8", "uint16":
        check_op("DecodePng", file, channels=channels, dtype=dtype)
    check_op("DecodeImage", file, channels=channels, dtype="float32")
    if mode in ("L", "P"):
        check_op("DecodePng", file_of(picture(mode), "PNG", transparency=40), channels=channels)


@pytest.mark.parametrize("mode", ["RGB", "P", "L"])
@pytest.mark.parametrize(
    "chunk", [(b"sRGB", b"\0"), (b"gAMA", (45455).to_bytes(4)), (b"gAMA", (100000).to_bytes(4))]
)
def test_greying_a_png_that_states_its_gamma(chunk, mode):
    info = PngImagePlugin.PngInfo()
    info.add(*chunk)
    file = file_of(picture(mode), "PNG", pnginfo=info)
    for channels in 1, 3:
        check_op("DecodePng", file, channels=channels)


@pytest.mark.parametrize("ratio", [1, 2, 4, 8])
@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
@pytest.mark.parametrize("size", [(21, 35), (32, 48), (9, 8)])
def test_decoding_jpeg(size, subsampling, ratio):
    file = file_of(picture("RGB", size), "JPEG", subsampling=subsampling)
    for attrs in (
        {},
        {"channels": 1},
        {"fancy_upscaling": False},
        {"dct_method": "INTEGER_ACCURATE"},
    ):
        check_op("DecodeJpeg", file, ratio=ratio, **attrs)


def test_other_ways_to_decode_jpeg():
    file, grey = file_of(picture("RGB"), "JPEG", progressive=True), file_of(picture("L"), "JPEG")
    for op in "DecodePng", "DecodeGif", "DecodeImage", "ExtractJpegShape":
        check_op(op, file)
    for dtype in "uint16", "float32":
        check_op("DecodeImage", file, dtype=dtype)
    check_op("DecodeJpeg", grey)
    check_op("DecodeJpeg", grey, channels=3)
    check_op("DecodeAndCropJpeg", file, [3, 2, 10, 7])
    check_op_fails("DecodeAndCropJpeg", file, [3, 2, 30, 7])
    for damaged in file[: len(file) // 2], b"", b"not an image":
        check_op_fails("DecodeJpeg", damaged)


def test_decoding_gif_and_bmp():
    frames = [picture("P", seed=seed) for seed in range(3)]
    for options in {}, {"transparency": 40, "disposal": 2}:
        film = file_of(frames[0], "GIF", save_all=True, append_images=frames[1:], **options)
        check_op("DecodeGif", film)
        check_op("DecodeImage", film)
        check_op("DecodeImage", film, expand_animations=False)
    check_op_fails("DecodePng", film)
    check_op("DecodePng", file_of(frames[0], "GIF"))
    for mode, channels in ("L", 0), ("L", 3), ("RGB", 0), ("RGB", 4), ("RGBA", 3):
        check_op("DecodeBmp", file_of(picture(mode), "BMP"), channels=channels)
    check_op_fails("DecodeBmp", film)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "I;16"])
def test_encoding_png(mode):
    """Compressors differ, so the files are compared by their pixels."""
    pixels = np.atleast_3d(picture(mode))
    (ours,), _ = check_op("EncodePng", np.stack([pixels] * 2), compression=3, values=False)
    _, (decoded,) = check_op("DecodePng", ours[1], dtype=pixels.dtype.name)
    np.testing.assert_array_equal(decoded, pixels)


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_encoding_jpeg(mode):
    pixels = np.atleast_3d(picture(mode))
    for attrs in {}, {"quality": 40, "chroma_downsampling": False}, {"progressive": True}:
        check_op("EncodeJpeg", pixels, **attrs)
    check_op("EncodeJpegVariableQuality", pixels, 70)
    check_op_fails("EncodeJpeg", np.dstack([pixels] * 2))


@pytest.mark.parametrize("trial", range(4))
@pytest.mark.parametrize(
    "kernel",
    [
        "lanczos1",
        "lanczos3",
        "lanczos5",
        "gaussian",
        "box",
        "triangle",
        "keyscubic",
        "mitchellcubic",
    ],
)
def test_scale_and_translate(kernel, trial):
    rng = seeded("scale", kernel, trial)
    old, new = rng.integers(1, 12, (2, 2))
    images = draw(rng, (2, *old, 2))
    scale = np.float32(new / old if trial < 2 else rng.uniform(0.3, 3, 2))
    shift = np.float32(rng.uniform(-2, 2, 2) * (trial >= 2))
    attrs = {"kernel_type": kernel, "antialias": trial % 2 == 0}
    check_op("ScaleAndTranslate", images, np.int32(new), scale, shift, **attrs)
    check_op("ScaleAndTranslateGrad", draw(rng, (2, *new, 2)), images, scale, shift, **attrs)


@pytest.mark.parametrize("trial", range(10))
def test_gradients_of_crops(trial):
    rng = seeded("crop gradients", trial)
    images = draw(rng, (2, *rng.integers(1, 7, 2), 2))
    boxes, owners = draw(rng, (3, 4), low=-0.2, high=1.2), np.int32([1, 0, 1])
    gradient = draw(rng, (3, *rng.integers(1, 5, 2), 2))
    check_op("CropAndResizeGradBoxes", gradient, images, boxes, owners)
    for method in ("bilinear", "nearest"):
        shape = np.int32(images.shape)
        check_op(
            "CropAndResizeGradImage", gradient, boxes, owners, shape, T="float32", method=method
        )


@pytest.mark.parametrize("ratio", [1, 2])
@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_cropping_a_jpeg_at_and_between_its_blocks(subsampling, ratio):
    file = file_of(picture("RGB", (70, 150)), "JPEG", subsampling=subsampling)
    for left, width in (16, 20), (32, 16), (8, 24), (5, 26), (17, 9), (16, 1), (16, 2), (16, 4):
        check_op("DecodeAndCropJpeg", file, [left // 2, left, 16, width], ratio=ratio)


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA"])
def test_decoding_each_depth_of_bmp(mode):
    for channels in 0, 3, 4:
        check_op("DecodeBmp", file_of(picture(mode), "BMP"), channels=channels)
    check_op_fails("DecodeBmp", file_of(picture(mode), "BMP")[:-9])


@pytest.mark.parametrize("frames", [1, 3])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_decoding_webp(mode, frames):
    first, *others = (picture(mode, seed=seed) for seed in range(frames))
    for lossless in False, True:
        file = file_of(first, "WEBP", lossless=lossless, save_all=True, append_images=others)
        for channels in 0, 1, 3, 4:
            check_op_or_refusal("DecodeWebP", file, channels=channels)
        for expand in False, True:
            check_op("DecodeImage", file, expand_animations=expand)
    check_op_fails("DecodeImage", file, dtype="float32")


@pytest.mark.parametrize("name", AWKWARD_CHUNKS)
def test_a_png_is_decoded_whatever_its_text(name):
    check_op("DecodePng", with_chunk(file_of(picture("RGB"), "PNG"), AWKWARD_CHUNKS[name]))
