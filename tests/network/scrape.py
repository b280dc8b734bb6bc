"""Reads a URL with Prometheus's parser, and prints TYPE NAME{LABEL=TEXT} VALUE for each sample."""

import sys
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

with urllib.request.urlopen(sys.argv[1]) as response:
    text = response.read().decode()
for family in text_string_to_metric_families(text):
    if not family.documentation:
        sys.exit(f"{family.name} has no help")
    for sample in family.samples:
        labels = ",".join(f"{name}={value}" for name, value in sorted(sample.labels.items()))
        print(family.type, f"{sample.name}{{{labels}}}", sample.value)
