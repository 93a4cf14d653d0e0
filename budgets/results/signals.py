from django.dispatch import Signal

hold_reconciled = Signal()
"""An admin has ended `hold`. Sent inside the transaction, under the organization's lock."""
