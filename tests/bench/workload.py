"""Everyday work for CPython: text, JSON, dictionaries and sorting. Prints a digest of it."""
import collections
import json
import re
import zlib

words = [f"{stem}{number % 97}" for number in range(1500) for stem in ("probe", "count", "time")]
digest = 0
for turn in range(12):
    text = " ".join(words[turn:])
    counts = collections.Counter(re.findall(r"[a-z]+\d*", text.upper().lower()))
    records = [{"word": word, "count": count, "share": count / len(words)}
               for word, count in counts.items()]
    records = sorted(json.loads(json.dumps(records)), key=lambda record: record["word"])
    digest = zlib.crc32(repr(records).encode(), digest)
print(digest)
