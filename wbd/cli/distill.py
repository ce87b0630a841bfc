"""`wbd distill`."""

from argparse import Namespace

from wbd.distillation import MAX_CHARACTERS, MIN_CHARACTERS
from wbd.errors import WbdError, require_extra


def run(args: Namespace) -> None:
    require_extra("train", "wbd distill", "torch", "transformers", "onnx")
    if not MIN_CHARACTERS <= args.max_characters <= MAX_CHARACTERS:
        raise WbdError(f"--max-characters must be from {MIN_CHARACTERS:,} to {MAX_CHARACTERS:,}")
    from wbd.data.splits import DatasetSplits, DataSource
    from wbd.distillation.distiller import distill_model, open_student_directory
    from wbd.models.loading import load_model
    from wbd.training.options import DataOptions

    teacher = load_model(args.model, threads=args.threads)
    input_files = [args.raw_file, args.test_file, *args.gold]
    with open_student_directory(args.out_dir, teacher, args.overwrite, input_files) as output:
        files = {"train": args.gold, "test": [args.test_file] if args.test_file else []}
        data = DatasetSplits(DataSource(terms=args.data_terms)).read_files(
            files, args.encoding, args.file_format
        )
        if args.gold:
            data = data.ensure_test_split(DataOptions.held_out_fraction).mark_warm_start()
            data = data.sample_training_split(None, seed=0)
        data = data.add_unlabeled(
            args.raw_file, args.encoding, args.max_characters, teacher.config.joins_spaces
        )
        for note in data.notes:
            print(note, flush=True)
        if (character_count := data.summary["raw_characters"]) >= args.max_characters:
            print(
                f"Using a random {character_count:,} characters of {args.raw_file}; "
                f"--max-characters takes more.",
                flush=True,
            )
        report = distill_model(teacher, data, output)
    print(f"Wrote {args.out_dir}\n{report.format_for_terminal(data)}")
