"""Masks of a room with boxes, ray-traced with OpenCV's camera model and none of the product's."""

import cv2
import numpy as np

LABELS = ["wall", "floor", "box"]
BOXES = [(0.9, 0.25, 1.2, 0.5), (1.9, -0.35, 2.2, 0.1), (2.5, -1.3, 2.8, -0.8)]  # x, y to x, y


def matrix_of(fov_deg, size):
    focal = size[0] / 2 / np.tan(np.radians(fov_deg / 2))
    return np.array([[focal, 0, (size[0] - 1) / 2], [0, focal, (size[1] - 1) / 2], [0, 0, 1]])


def render(
    height_m, pitch_deg, matrix, size, boxes=BOXES, distortion=None, fisheye=False, rotate=0
):
    """What the camera gives, if it is mounted so that its picture needs this `rotate`."""
    pixels = np.dstack(np.meshgrid(*map(np.arange, size))).reshape(-1, 1, 2).astype(float)
    if fisheye:
        flat = cv2.fisheye.undistortPoints(pixels, matrix, np.array(distortion))
    else:
        flat = cv2.undistortPoints(pixels, matrix, np.array(distortion or [0.0] * 4))
    pitch = np.radians(pitch_deg)
    forward = np.array([np.cos(pitch), 0, -np.sin(pitch)])
    right = np.array([0.0, -1, 0])
    down = np.cross(forward, right)
    for _ in range(rotate // 90):  # turned clockwise, a picture's right becomes its bottom
        right, down = down, -right
    rays = forward + flat[:, 0, :1] * right + flat[:, 0, 1:] * down
    mask = (rays[:, 2] < 0).astype(np.uint8)
    for x0, y0, x1, y1 in boxes:
        mask[np.isfinite(_reach((0, 0, height_m), rays, (x0, y0, 0), (x1, y1, 0.4)))] = 2
    return mask.reshape(size[::-1])


def true_ranges(angles_rad, boxes=BOXES):
    rays = np.column_stack([np.cos(angles_rad), np.sin(angles_rad)])
    return np.min([_reach((0, 0), rays, box[:2], box[2:]) for box in boxes], axis=0)


def _reach(origin, rays, low, high):
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = np.subtract(low, origin) / rays, np.subtract(high, origin) / rays
    enter, leave = np.minimum(*ends).max(axis=1), np.maximum(*ends).min(axis=1)
    return np.where((enter > 0) & (enter <= leave), enter, np.inf)
