"""Lays out a fit's data for the padded route: packed or padded, and with which table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from skdl.backend import keras
from skdl.engine.batches import Padding, usual_capacity
from skdl.engine.chain import Chain
from skdl.engine.data import Ragged, Rows, is_mostly_zeros
from skdl.engine.table import Table, check_ids, plan_table


@dataclass(frozen=True)
class Layout:
    sets: list[Rows]  # training rows, then any validation rows
    padding: Padding | None = None
    table: Table | None = None


def lay_out(model: keras.Model, chain: Chain, sets: list[Rows], batch_size: int) -> Layout:
    embeds = chain.links[0].kind == "Embedding"
    if chain.links[0].kind == "Dense" and is_mostly_zeros(sets[0].x):
        matrices = [sparse.csr_array(rows.x, dtype=np.float32) for rows in sets]
        sets = [replace(r, x=Ragged.from_csr(x)) for r, x in zip(sets, matrices, strict=True)]
        packed = True
    else:
        packed = chain.uses_masks
        if packed:
            sets = [replace(rows, x=Ragged.from_tokens(rows.x)) for rows in sets]
    inputs: list[Any] = [rows.x for rows in sets]
    if embeds and any(map(sparse.issparse, inputs)):
        raise ValueError("An Embedding layer needs word ids, but X is a sparse matrix.")
    for x in inputs if embeds else []:
        check_ids(x.ids if isinstance(x, Ragged) else x, model.weights[0].shape[0])
    capacity = usual_capacity(inputs[0], sets[0].order(), batch_size) if packed else None
    resizable = embeds or packed or not isinstance(inputs[0], Ragged)
    table = plan_table(model, chain, inputs, capacity) if resizable else None
    if table and (embeds or packed):
        sets = [table.renumbered(rows) for rows in sets]
    if packed:
        return Layout(sets, Padding(capacity=capacity), table)
    width = table.height if table and not embeds else None
    return Layout(sets, Padding(width=width, dtype="int32" if embeds else "float32"), table)
