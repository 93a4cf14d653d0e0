"""A report as JSON, and the formats that are made from that JSON, wherever the gates ran."""
