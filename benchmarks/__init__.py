"""Speed and accuracy of skdl beside its peers. Run each command with ``python -m``.

``benchmarks.speed``, ``benchmarks.extras`` and ``benchmarks.accuracy`` measure, and
``benchmarks.report`` prints what they stored.
"""
