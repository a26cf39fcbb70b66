"""The child process that runs a GStreamer pipeline, and prints what its elements report.

gst-launch-1.0 takes a pipeline only as arguments, where every user could read its passwords.
"""

from __future__ import annotations

import ctypes
import json
import os
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_uint64, c_void_p

VARIABLE = "CORALSEG_INTERNAL_PIPELINE"  # its words, as JSON
NO_LIBRARY, MISTAKE, FAILURE = "no GStreamer", "erroneous pipeline: ", "ERROR: "

_LIBRARY = "libgstreamer-1.0.so.0" if sys.platform == "linux" else "libgstreamer-1.0.0.dylib"
_PLAYING, _END_OF_STREAM, _ERROR, _FOR_EVER = 4, 1, 2, c_uint64(-1)


class _GError(ctypes.Structure):
    _fields_ = (("domain", c_int), ("code", c_int), ("message", c_char_p))


def main() -> None:
    words = [os.fsencode(word) for word in json.loads(os.environ.pop(VARIABLE))]
    try:
        gst = ctypes.CDLL(_LIBRARY)
    except OSError:
        sys.exit(NO_LIBRARY)
    for name in (
        "parse_launchv",
        "element_get_bus",
        "bus_timed_pop_filtered",
        "message_get_structure",
    ):
        getattr(gst, f"gst_{name}").restype = c_void_p
    gst.gst_init(None, None)
    error = POINTER(_GError)()
    pipeline = c_void_p(gst.gst_parse_launchv((c_char_p * (len(words) + 1))(*words), byref(error)))
    if error:
        sys.exit(MISTAKE + error.contents.message.decode(errors="replace"))
    printer = gst.gst_object_default_deep_notify
    gst.g_signal_connect_data(pipeline, b"deep-notify::last-message", printer, None, None, 0)
    # One that cannot start may not say why, and is then not waited for.
    patience = _FOR_EVER if gst.gst_element_set_state(pipeline, _PLAYING) else c_uint64(0)
    bus = c_void_p(gst.gst_element_get_bus(pipeline))
    ending = c_void_p(gst.gst_bus_timed_pop_filtered(bus, patience, _END_OF_STREAM | _ERROR))
    if ending and gst.gst_message_get_structure(ending):  # the end of a stream has none
        details = c_char_p()
        gst.gst_message_parse_error(ending, byref(error), byref(details))
        print(FAILURE + error.contents.message.decode(errors="replace"), file=sys.stderr)
        print((details.value or b"").decode(errors="replace"), file=sys.stderr)
