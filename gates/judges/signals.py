from django.dispatch import Signal

judge_superseded = Signal()  # With `judge`, the old version. In its transaction, under the organization's lock.
