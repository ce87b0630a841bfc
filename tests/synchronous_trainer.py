from wbd.annotation.background import BackgroundTrainer
from wbd.annotation.rounds import run_round


class SynchronousTrainer(BackgroundTrainer):
    """Runs each round synchronously in the test process."""

    has_finished = False

    def start_round(self):
        run_round(self.project_directory)
        self.has_finished = True

    def poll_round(self):
        has_finished, self.has_finished = self.has_finished, False
        return has_finished
