"""OpenTelemetry traces, as one more way into the call log."""
