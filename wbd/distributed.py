"""This process's role in a distributed run. Unlike the Trainer's attributes, these need no Trainer."""

import os


def is_main_process() -> bool:
    return int(os.environ.get("RANK", 0)) == 0


def get_process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))
