from django.dispatch import Signal

# Sent with `runs`, inside the transaction that created them and under the organization's lock.
runs_started = Signal()
