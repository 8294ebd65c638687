"""Seeded calls of the backend API: a legal descriptor to finalize or plan to execute, usually with one mistake."""

import json
import random

from rules.cudnn import backend
from rules.cudnn.backend import DATA_TYPE, DESCRIPTOR, INT64, POINTER


def _convolution(rng):
    rank, groups = rng.choice([2, 2, 3]), rng.choice([1, 1, 2])
    pad, stride, dilation = rng.randint(0, 1), rng.randint(1, 2), rng.choice([1, 1, 2])
    x = (rng.randint(2, 4), 8, *(rng.randint(6, 9) for _ in range(rank)))
    y = (x[0], 4, *((side + 2 * pad - 2 * dilation - 1) // stride + 1 for side in x[2:]))
    window, direction = backend.convolution(rank, pad, stride, dilation), rng.choice(list(backend.CONVOLUTIONS))
    return backend.convolve(x, (4, 8 // groups, *[3] * rank), y, direction, window, type=rng.choice([0, 2]))


def _descriptor(rng):
    dims = [rng.randint(2, 9) for _ in range(4)]
    small = [rng.choice([1, side]) for side in dims]
    batch, m, n, k = dims
    return rng.choice(
        [
            backend.tensor(*dims, type=rng.choice([0, 1, 2, 3, 9])),
            backend.convolution(rng.randint(1, 3)),
            _convolution(rng),
            _convolution(rng),
            backend.matmul((batch, m, k), (rng.choice([1, batch]), k, n), (batch, m, n)),
            backend.pointwise_add(dims, small, dims),
            backend.reduction(dims, small),
            backend.variant_pack(),
        ]
    )


def _parts(descriptor):
    yield descriptor
    if "first_result_of" in descriptor:
        yield from _parts(descriptor["first_result_of"])
    for step in descriptor["steps"]:
        if step["args"].get("attributeType") == DESCRIPTOR:
            for part in step["args"]["arrayOfElements"]:
                yield from _parts(part)


def _spoil(rng, descriptor):
    step = rng.choice(descriptor["steps"])
    values, kind, roll = step["args"].get("arrayOfElements"), step["args"].get("attributeType"), rng.random()
    if not values or roll < 0.15 or kind not in (INT64, DATA_TYPE, POINTER):
        descriptor["steps"].remove(step)
        return
    i = rng.randrange(len(values))
    if kind == POINTER:
        values[i] = rng.choice([None, *({"offset": values[i]["offset"] + bytes} for bytes in (1, 4, 8))])
    elif kind == DATA_TYPE:
        values[i] = rng.randrange(14)
    elif roll < 0.3:
        values[:] = rng.choice([values[:-1], [*values, 1], [*values, *[1] * 5]])
    else:
        values[i] = rng.choice([-1, 0, 1, values[i] - 1, values[i] + 1, values[i] * 2, 2**31])
    step["args"]["elementCount"] = len(values)


def generate(seed, count, with_device=False):
    rng, cases = random.Random(seed), []
    for _ in range(count):
        operation = _convolution(rng)
        needing_device = [backend.execute(operation)] * 2 + [backend.finalize(backend.graph(operation))]
        case = rng.choice(needing_device) if with_device else backend.finalize(_descriptor(rng))
        case = json.loads(json.dumps(case))
        whole = list(case["args"].values())[-1]  # the descriptor or the variant pack
        if rng.random() < 0.9:
            _spoil(rng, rng.choice(list(_parts(whole))))
        cases.append(case)
    return cases
