"""`python -m wbd_metric push REPO_ID`: publish the metric as a Space."""

import argparse
import sys
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi
from huggingface_hub.errors import HTTPError


def push_metric(repo_id: str, *, private: bool = False) -> str:
    """Upload the metric so that `evaluate.load(repo_id)` finds it, and return the Space's URL."""
    api, package_directory = HfApi(), Path(__file__).parent
    space = api.create_repo(repo_id, repo_type="space", space_sdk="static", private=private, exist_ok=True)
    # `evaluate` loads the script whose name matches the Space's name.
    files = {f"{space.repo_name}.py": "wbd_metric.py", "scoring.py": "scoring.py", "README.md": "README.md"}
    operations = [CommitOperationAdd(target, package_directory / source) for target, source in files.items()]
    api.create_commit(space.repo_id, operations, repo_type="space", commit_message="Upload the metric")
    return str(space)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m wbd_metric")
    command = parser.add_subparsers(required=True).add_parser("push", help="publish the metric as a Space")
    command.add_argument("repo_id", help="USER/NAME on the Hugging Face Hub")
    command.add_argument("--private", action="store_true", help="if the Space is new, make it private")
    args = parser.parse_args()
    if args.repo_id.rpartition("/")[2] == "scoring":
        parser.error("the Space cannot be named scoring, because its script would replace scoring.py")
    try:
        print(push_metric(args.repo_id, private=args.private))
    except (HTTPError, OSError, ValueError) as error:
        sys.exit(f"error: cannot push to {args.repo_id}: {error}\nA push needs a write token: hf auth login")


if __name__ == "__main__":
    main()
