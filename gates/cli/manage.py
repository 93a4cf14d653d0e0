"""`egbe manage`: manage.py for an installed copy."""

import typer

from gates.cli.django_site import database_errors, load_django

# Every argument, --help too, is Django's to read.
PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


def manage(context: typer.Context) -> None:
    """Run a Django management command on this machine's install."""
    from django.core.management import execute_from_command_line

    load_django()
    with database_errors():
        execute_from_command_line(["egbe manage", *context.args])
