"""Compares skdl with Keras's `fit` on drawn programs: python -m tests.differential --count 300"""

import argparse
import contextlib
import io
import sys
import tempfile
from collections import Counter
from pathlib import Path

from skdl.backend import keras
from tests.differential.programs import draw_program
from tests.differential.verdicts import judge


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=300, help="the number of programs")
    parser.add_argument("--seeds", type=int, nargs="+", help="these seeds, in place of a range")
    arguments = parser.parse_args()
    seeds = arguments.seeds or range(arguments.first, arguments.first + arguments.count)
    outcomes, failing, fast = Counter(), [], 0
    for seed in seeds:
        program = draw_program(seed)
        with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
            verdict = judge(program, Path(scratch, "run"))
        outcomes[verdict.outcome] += 1
        fast += verdict.fast
        failing += [seed] if verdict.outcome == "differs" else []
        print(f"seed {seed}: {verdict.outcome} ({'fast route' if verdict.fast else 'fit'})")
        if verdict.details:
            print(program.describe(), *(f"  ! {line}" for line in verdict.details[:8]), sep="\n")
        sys.stdout.flush()
    print(f"\n{len(seeds)} programs on {keras.config.backend()}: {dict(outcomes)}")
    print(f"{fast / len(seeds):.0%} took the fast route. Failing seeds: {failing or 'none'}")
    return bool(failing)


if __name__ == "__main__":
    sys.exit(main())
