from django.apps import AppConfig


class ReleasesConfig(AppConfig):
    name = "gates.releases"

    def ready(self) -> None:
        from gates.releases.services import follow_runs
        from gates.runs.signals import runs_started

        runs_started.connect(follow_runs)
