from wbd.data.splits import DatasetSplits
from wbd.distillation.distiller import distill_model, open_student_directory
from wbd.models.loading import load_model


def distill_directory(teacher_directory, output_directory, texts, train_sentences=(), overwrite=False):
    """Distill the saved model on the unlabeled `texts`, and return the report."""
    teacher = load_model(teacher_directory)
    data = DatasetSplits(splits={"train": list(train_sentences)}, unlabeled=texts)
    with open_student_directory(output_directory, teacher, overwrite) as output:
        return distill_model(teacher, data, output)
