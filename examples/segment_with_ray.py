"""`python segment_with_ray.py MODEL TEXT_FILES OUT_DIR`: segment a corpus on a Ray cluster, into Parquet."""

import sys

import pyarrow as pa
import ray

from wbd import Segmenter


class SegmenterActor:
    def __init__(self, model: str) -> None:
        self.segmenter = Segmenter.from_pretrained(model, threads=1)

    def __call__(self, batch: pa.Table) -> pa.Table:
        words = self.segmenter.segment_batch(batch["text"].to_pylist())
        return batch.append_column("words", pa.array(words, pa.list_(pa.string())))


if __name__ == "__main__":
    model, input_path, output_directory = sys.argv[1:]
    lines = ray.data.read_text(input_path, drop_empty_lines=False)
    lines.map_batches(
        SegmenterActor, fn_constructor_args=[model], batch_size=4096, batch_format="pyarrow"
    ).write_parquet(output_directory)
