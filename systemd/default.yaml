# The page of coralseg@default saves its zones and lines here. example.yaml shows the other keys.
version: 1
source: 0    # CORALSEG_CAMERA in default.env wins over this
