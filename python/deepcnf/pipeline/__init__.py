"""From input files to an output, in bounded memory: streaming, shards, resuming and Dask."""

from deepcnf.pipeline.job import Job, Summary
from deepcnf.pipeline.output import write_predictions

__all__ = ["Job", "Summary", "write_predictions"]
