"""Raw volumes to region means and a quality verdict, by the same code in training and live."""

from rtdecode.preprocess.run import RunPreprocessor, Scan, first_usable, reduce_run, warm_up
from rtdecode.preprocess.settings import PreprocessSettings
from rtdecode.preprocess.space import Space, build_space

__all__ = [
    "PreprocessSettings",
    "RunPreprocessor",
    "Scan",
    "Space",
    "build_space",
    "first_usable",
    "reduce_run",
    "warm_up",
]
