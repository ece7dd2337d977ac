"""From input files to an output, in bounded memory: streaming, shards, resuming and Dask."""

from deepcnf.pipeline.job import Job, Shard, Summary
from deepcnf.pipeline.output import write_predictions

__all__ = ["Job", "Shard", "Summary", "write_predictions"]
