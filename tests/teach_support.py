"""The library's pictures, with strokes and pasted objects, for the tests and the benchmark."""

from functools import lru_cache

import cv2
import numpy as np
from PIL import Image
from support import DATA, load

LIBRARY = DATA / "library"
FLOOR, PERSON = 1, 15


def library(part):
    """Of "teach" or "check"."""
    return pairs_in(LIBRARY / part)


def pairs_in(folder):
    """(picture, mask) pairs, without any whose mask has another size."""
    pairs = [
        (load(path), np.array(Image.open(path.with_name(f"{path.stem}_mask.png"))))
        for path in sorted(folder.glob("*.jpg"))
    ]
    return [(rgb, mask) for rgb, mask in pairs if mask.shape == rgb.shape[:2]]


def floors(part):
    return [(rgb, (mask == FLOOR).astype(np.uint8)) for rgb, mask in library(part)]


@lru_cache(maxsize=None)
def voc():
    return [
        (load(path), np.array(Image.open(DATA / "voc/SegmentationClass" / f"{path.stem}.png")))
        for path in sorted((DATA / "voc/JPEGImages").glob("*.jpg"))
    ]


def save_pairs(folder, pairs):
    folder.mkdir(parents=True)
    for n, (rgb, mask) in enumerate(pairs):
        Image.fromarray(rgb).save(folder / f"{n}.jpg", quality=95)
        Image.fromarray(mask).save(folder / f"{n}_mask.png")
    return folder


def strokes(mask, random):
    """Three straight strokes on class 1 and three on class 0, which stay within their classes."""
    painted = np.full_like(mask, 255)
    for class_id in (0, 1) * 3:
        places = np.argwhere(mask == class_id)[:, ::-1]
        start, angle = places[random.randint(len(places))], random.uniform(0, 2 * np.pi)
        end = start + random.uniform(60, 150) * np.array([np.cos(angle), np.sin(angle)])
        line = cv2.line(np.zeros_like(mask), start.tolist(), end.astype(int).tolist(), 1, 12)
        painted[(line > 0) & (mask == class_id)] = class_id
    return painted


@lru_cache(maxsize=None)
def cut_outs():
    """(pixels, shape) of the largest object of each class in each VOC picture."""
    found = []
    for rgb, mask in voc():
        for class_id in set(np.unique(mask)) - {0, 255}:
            _, parts, boxes, _ = cv2.connectedComponentsWithStats((mask == class_id).astype("u1"))
            largest = 1 + boxes[1:, 4].argmax()
            left, top, width, height, area = boxes[largest]
            box = np.s_[top : top + height, left : left + width]
            found += [(rgb[box], parts[box] == largest)] if area > 4000 else []
    return found


def cut_out(random):
    return cut_outs()[random.randint(len(cut_outs()))]


def photo_square(random):
    """Whatever a photograph has there, so mostly things that the base model has no class for."""
    rgb = voc()[random.randint(len(voc()))][0]
    top, left = random.randint(0, np.subtract(rgb.shape[:2], 150))
    return rgb[top : top + 150, left : left + 150], np.ones((150, 150), bool)


def plain_square(random):
    return np.full((9, 9, 3), random.randint(30, 220, 3), np.uint8), np.ones((9, 9), bool)


def paste(rgb, floor, thing, side, random):
    """The picture with the thing on its floor, and the floor's pixels that the thing covers."""
    pixels, shape = thing
    height, width = (max(1, length * side // max(shape.shape)) for length in shape.shape)
    pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
    shape = cv2.resize(shape.astype(np.uint8), (width, height)) > 0
    corners = random.randint(0, (rgb.shape[0] - height, rgb.shape[1] - width), (30, 2))
    boxes = [np.s_[top : top + height, left : left + width] for top, left in corners]
    box = max(boxes, key=lambda box: floor[box].sum())
    pasted, covered = rgb.copy(), np.zeros(floor.shape, bool)
    pasted[box][shape], covered[box] = pixels[shape], shape
    return pasted, covered & (floor > 0)


def with_cable(rgb, floor, width, random, color=(20, 20, 25)):
    """The picture with a winding line over its floor, and that line. `width` is in pixels of 640."""
    scale, across = len(rgb) / 640, np.linspace(0, 1, 81)
    rows = scale * (random.uniform(450, 570) + 50 * np.sin(across * 5.8 + random.uniform(0, 6)))
    points = np.column_stack([across * rgb.shape[1], rows]).astype(np.int32)
    line = cv2.polylines(np.zeros(floor.shape, np.uint8), [points], False, 1, round(width * scale))
    cable = (line > 0) & (floor == FLOOR)
    return np.where(cable[..., None], np.uint8(color), rgb), cable


def iou(segmenter, name, pairs, true_id):
    both = either = 0
    for rgb, mask in pairs:
        found = (segmenter.segment(rgb).mask == segmenter.labels.index(name)) & (mask != 255)
        both += (found & (mask == true_id)).sum()
        either += (found | (mask == true_id)).sum()
    return both / either


def share_called_floor(segmenter, pasted):
    called = sum((segmenter.segment(rgb).mask[covered] == FLOOR).sum() for rgb, covered in pasted)
    return called / sum(covered.sum() for _, covered in pasted)


# Model-labelled outlines in two clips from fixed cameras, in fractions of the picture.
OUTLINES = {
    "parquet": ("one-by-one-person-detection.mp4", [(0, 0.59), (0.7, 0.6), (1, 0.62), (1, 1), (0, 1)]),
    "white wall": ("one-by-one-person-detection.mp4", [(0.085, 0), (0.725, 0), (0.68, 0.56), (0, 0.55), (0, 0.4), (0.15, 0.385)]),
    "street": ("road.mp4", [(0.27, 0.25), (0.41, 0.24), (0.42, 0.4), (0.55, 0.49), (0.62, 0.44), (0.62, 0.42), (1, 0.72), (1, 1), (0.44, 1), (0.35, 0.52), (0.32, 0.36)]),
}  # fmt: skip


def views(place, count, random):
    """Parts of frames from all through a clip, as if the camera moved. What moves is unlabelled."""
    name, outline = OUTLINES[place]
    capture, frames = cv2.VideoCapture(str(DATA / "video" / name)), []
    for position in np.linspace(0, capture.get(cv2.CAP_PROP_FRAME_COUNT) - 5, count):
        capture.set(cv2.CAP_PROP_POS_FRAMES, int(position))
        frames.append(cv2.resize(capture.read()[1][..., ::-1], (960, 540)))
    usual, mask = np.median(frames, axis=0).astype(np.uint8), np.zeros((540, 960), np.uint8)
    cv2.fillPoly(mask, [np.multiply(outline, (960, 540)).astype(np.int32)], 1)
    for rgb in frames:
        change = np.maximum(cv2.absdiff(rgb, usual), cv2.absdiff(rgb, frames[0])).max(axis=2)
        moved = cv2.blur((change > 50).astype(float), (31, 31)) > 0.2
        height, width = (np.array([540, 960]) * random.uniform(0.7, 1)).astype(int)
        top, left = random.randint(0, (541 - height, 961 - width))
        part = np.s_[top : top + height, left : left + width]
        labels = np.where(moved, np.uint8(255), mask)[part]
        yield cv2.resize(rgb[part], (640, 480)), cv2.resize(labels, (640, 480), interpolation=0)
