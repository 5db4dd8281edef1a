import sys
from importlib import import_module

NAMES = [
    "interfaces",
    "piles",
    "masks",
    "hard_masks",
    "structures",
    "rtstruct",
    "fit",
    "challenges",
    "workers",
    "luna16",
    "picai",
    "lesions",
    "coco",
    "chest_xray",
    "reports",
    "repository",
    "rescoring",
    "site",
    "waiting",
    "reading_room",
    "coverage",
    "coverage_by_family",
    "comparisons",
    "acceptance",
    "clinical",
    "training_set",
    "memory",
    "patches",
]

for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"Choose from {', '.join(NAMES)}.")
    print(f"\n## {name}", flush=True)
    import_module(f"benchmarks.{name}").main()
