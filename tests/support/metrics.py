"""Reads Prometheus's text format, as strictly as its collectors do."""
import re

LABEL = r'([a-z_][a-z0-9_]*)="((?:[^"\\\n]|\\[\\"n])*)"'
SAMPLE = re.compile(rf"uprobe_count_(\w+)\{{((?:{LABEL},?)*)\}} (\S+)")


class Metrics:
    def __init__(self, text):
        assert text.endswith("\n")
        self.samples = {}
        for line in text.splitlines():
            if line.startswith(("# HELP ", "# TYPE ")):
                continue
            found = SAMPLE.fullmatch(line)
            assert found, line
            labels = frozenset((name, re.sub(r"\\(.)", lambda c: c[1].replace("n", "\n"), value))
                               for name, value in re.findall(LABEL, found[2]))
            assert (found[1], labels) not in self.samples, f"repeated: {line}"
            self.samples[found[1], labels] = float(found[5])

    def by(self, label, name, **wanted):
        """The samples of a metric that have the wanted labels, by one other label."""
        return {dict(labels)[label]: value for (own, labels), value in self.samples.items()
                if own == name and labels >= set(wanted.items())}

    def fell_since(self, earlier):
        return [key for key, value in earlier.samples.items()
                if key[0] != "probe_active" and self.samples.get(key, -1) < value]
