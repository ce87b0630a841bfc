"""`python -m wbd_dataset build` and `python -m wbd_dataset push REPO_ID`."""

import argparse
from pathlib import Path

from wbd.cli.process import exit_on_user_error
from wbd.errors import require_extra
from wbd_dataset.corpora import CORPORA


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m wbd_dataset")
    commands = parser.add_subparsers(dest="command", required=True)
    build = commands.add_parser("build", help="write the available corpora as a directory for load_dataset")
    build.add_argument("--output_dir", type=Path, default=Path("wbd_dataset"), help="default: %(default)s")
    push = commands.add_parser("push", help="upload the corpora whose licenses allow it")
    push.add_argument("repo_id", help="USER/NAME on the Hugging Face Hub")
    push.add_argument(
        "--private",
        action=argparse.BooleanOptionalAction,
        help="push to a private repository (default: only with --include_restricted)",
    )
    push.add_argument(
        "--include_restricted", action="store_true", help="also send corpora that need their owners' consent"
    )
    for command in build, push:
        command.add_argument(
            "--corpora",
            nargs="+",
            default=(),
            choices=CORPORA,
            metavar="NAME",
            help="only these: %(choices)s",
        )
    return parser.parse_args()


def main() -> None:
    args = parse_args()
    with exit_on_user_error("wbd_dataset"):
        require_extra("train", "the dataset", "datasets")
        import datasets

        from wbd_dataset.export import build_dataset, push_dataset

        datasets.disable_progress_bars()
        if args.command == "build":
            build_dataset(args.output_dir, args.corpora)
            print(f"wrote {args.output_dir}")
        else:
            print(
                push_dataset(
                    args.repo_id,
                    args.corpora,
                    include_restricted=args.include_restricted,
                    private=args.private,
                )
            )


if __name__ == "__main__":
    main()
