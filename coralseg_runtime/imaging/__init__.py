"""Pure array functions: fit and scale, decode, overlay. No I/O, no threads.

Nothing here uses BLAS (`@`, `dot`): its spinning threads would slow the interpreter's.
"""
