"""The only DICOM elements that are ever copied out of a file. None of them names a person."""

from enum import IntEnum


class Tag(IntEnum):
    IMAGE_TYPE = 0x00080008
    SOP_CLASS = 0x00080016
    MODALITY = 0x00080060
    MANUFACTURER = 0x00080070
    SERIES_DESCRIPTION = 0x0008103E
    COMPLEX_COMPONENT = 0x00089208
    ACQUISITION_TYPE = 0x00180023
    SLICE_THICKNESS = 0x00180050
    REPETITION_TIME = 0x00180080
    ECHO_TIME = 0x00180081
    ECHO_NUMBER = 0x00180086
    SLICE_SPACING = 0x00180088
    SOFTWARE = 0x00181020
    PROTOCOL_NAME = 0x00181030
    EFFECTIVE_ECHO_TIME = 0x00189082
    STUDY_UID = 0x0020000D
    SERIES_UID = 0x0020000E
    SERIES_NUMBER = 0x00200011
    ACQUISITION_NUMBER = 0x00200012
    INSTANCE_NUMBER = 0x00200013
    POSITION = 0x00200032
    ORIENTATION = 0x00200037
    TEMPORAL_IDENTIFIER = 0x00200100
    TEMPORAL_POSITIONS = 0x00200105
    IMAGES_IN_ACQUISITION = 0x00201002
    IMAGE_COMMENTS = 0x00204000
    TEMPORAL_INDEX = 0x00209128
    SAMPLES_PER_PIXEL = 0x00280002
    FRAME_COUNT = 0x00280008
    ROWS = 0x00280010
    COLUMNS = 0x00280011
    PIXEL_SPACING = 0x00280030
    BITS_ALLOCATED = 0x00280100
    BITS_STORED = 0x00280101
    SIGNED = 0x00280103
    INTERCEPT = 0x00281052
    SLOPE = 0x00281053

    GE_ECHOES = 0x0019107E
    GE_SEQUENCE = 0x0019109C
    GE_SLICES = 0x0021104F
    GE_COMPONENT = 0x0043102F
    GE_GROUP_DELAY = 0x0043107C
    PHILIPS_SLICES = 0x20011018
    SIEMENS_MOSAIC_SLICES = 0x0019100A
    SIEMENS_CSA_IMAGE = 0x00291010
    SIEMENS_CSA_IMAGE_MOVED = 0x00291110
    SIEMENS_CSA_SERIES = 0x00291020
    SIEMENS_CSA_SERIES_MOVED = 0x00291120
    XA_PROTOCOL = 0x00211019
    XA_COUNTERS = 0x00211106
    XA_LONG_COUNTERS = 0x0021118E
    XA_IMAGE_TYPE = 0x00211175
    UIH_SLICES = 0x00651050


WANTED = frozenset(tag.value for tag in Tag)
PIXEL_DATA = 0x7FE00010

# Sequences with an item per frame: the standard's, and that of a UIH grid.
FRAME_LISTS = frozenset({0x52009230, 0x00651051})

# Sequences whose elements describe the image or frame that holds them. Any other, such as a
# reference to a localiser or an icon, may use the same tags for something else.
MERGED_SEQUENCES = frozenset(
    {
        0x52009229,  # shared functional groups
        0x00189112,  # MR timing
        0x00189114,  # MR echo
        0x00189226,  # MR image frame type
        0x00209111,  # frame content
        0x00209113,  # plane position
        0x00209116,  # plane orientation
        0x00209170,  # classic elements that a conversion to enhanced kept, shared
        0x00209171,  # and per frame
        0x00289110,  # pixel measures
        0x00289145,  # pixel value transformation
        0x002110FE,  # Siemens XA, per series
        0x002111FE,  # and per frame
    }
)
