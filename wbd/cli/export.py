"""`wbd export`."""

from argparse import Namespace

from wbd.errors import require_extra
from wbd.text.lines import read_lines


def run(args: Namespace) -> None:
    require_extra("train", "wbd export", "torch", "transformers", "onnx")
    from wbd.export.exporter import export_model

    lines = read_lines(args.text, args.encoding) if args.text else None
    agreement = export_model(args.model, args.out_dir, lines, args.overwrite, args.text)
    byte_count = sum(path.stat().st_size for path in args.out_dir.iterdir())
    print(f"Wrote {args.out_dir} ({byte_count / 1e6:,.0f} MB). Agreement with the original: {agreement}.")
