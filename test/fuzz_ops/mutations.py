"""Small changes to a case. Each edits the case that it is given, but never an array in place."""

from dataclasses import replace

import numpy as np

from fuzz_ops.seeds import known_attribute_values
from fuzz_ops.values import attribute_value, dtypes_of, parameter_at, random_array, random_item

_SIZES = [0, 0, 1, 1, 1, 2, 3, 4, 5, 7, 10]


def mutated(case, rng):
    case = replace(case, attrs=dict(case.attrs), operands=list(case.operands))
    for _ in range(rng.choice([1, 1, 2, 2, 3, 4])):
        with np.errstate(all="ignore"):
            rng.choice(_MUTATIONS if case.tensor_positions else _WITHOUT_TENSORS)(case, rng)
    return case


def _resized(array, shape, rng):
    # np.resize repeats the elements, so that indices and scales stay plausible.
    return np.resize(array, shape) if array.size else random_array(array.dtype, shape, rng)


def _change_one_size(case, rng):
    index = rng.choice(case.tensor_positions)
    if shape := list(case.operands[index].shape):
        shape[rng.randrange(len(shape))] = rng.choice(_SIZES)
        case.operands[index] = _resized(case.operands[index], shape, rng)


def _change_equal_sizes(case, rng):
    """Sizes that are equal often have to be."""
    sizes = [size for index in case.tensor_positions for size in case.operands[index].shape]
    old, new = rng.choice(sizes or [0]), rng.choice(_SIZES)
    for index in case.tensor_positions:
        shape = [new if size == old else size for size in case.operands[index].shape]
        if np.prod(shape) <= 50_000:
            case.operands[index] = _resized(case.operands[index], shape, rng)


def _shrink(case, rng):
    """Only small tensors are folded."""
    for index in case.tensor_positions:
        if case.operands[index].ndim > 1:
            case.operands[index] = case.operands[index][(slice(2),) * case.operands[index].ndim]


def _change_rank(case, rng):
    chosen = case.tensor_positions if rng.random() < 0.3 else [rng.choice(case.tensor_positions)]
    change = rng.choice([lambda s: (1, *s), lambda s: (*s, 1), lambda s: s[1:], lambda s: s[:-1]])
    for index in chosen:
        case.operands[index] = _resized(case.operands[index], change(case.operands[index].shape), rng)


def _change_elements(case, rng):
    index = rng.choice(case.tensor_positions)
    array, extreme = case.operands[index].copy(), rng.random() < 0.3
    for _ in range(min(array.size, rng.choice([1, 1, 2, 8]))):
        array.flat[rng.randrange(array.size)] = random_item(array.dtype, rng, extreme)
    case.operands[index] = array


def _change_dtype(case, rng):
    inputs = case.schema.inputs
    parameter = parameter_at(inputs, rng.choice(case.tensor_positions))
    dtype = rng.choice(dtypes_of(parameter) or [np.float32])
    for index in case.tensor_positions:
        is_numeric = case.operands[index].dtype.kind in "biuf"
        if is_numeric and parameter_at(inputs, index).type_str == parameter.type_str:
            case.operands[index] = case.operands[index].astype(dtype)


def _change_attribute(case, rng):
    if names := sorted(case.schema.attributes):
        name = rng.choice(names)
        value = attribute_value(case, name, known_attribute_values(), rng)
        case.attrs.pop(name, None)
        if value is not None and (case.schema.attributes[name].required or rng.random() < 0.9):
            case.attrs[name] = value


def _add_or_drop_operand(case, rng):
    inputs, operands = case.schema.inputs, case.operands
    index = rng.randrange(len(inputs) or 1)
    kind = inputs[index].option.name if inputs else None
    if kind == "Variadic" and operands:
        operands.pop() if len(operands) > 1 and rng.random() < 0.3 else operands.append(rng.choice(operands))
    elif kind == "Optional":
        operands += [None] * (index + 1 - len(operands))
        if operands[index] is None:
            dtypes = dtypes_of(inputs[index]) or [np.float32]
            alike = [i for i in case.tensor_positions if inputs[i].type_str == inputs[index].type_str]
            dtype = operands[alike[0]].dtype if alike else rng.choice(dtypes)
            operands[index] = random_array(dtype, rng.choice([[], [], [0], [1], [2], [4]]), rng)
        else:
            operands[index] = None
        while operands and operands[-1] is None:
            operands.pop()


def _change_result_count(case, rng):
    case.results = rng.randint(max(case.schema.min_output, 1), min(case.schema.max_output, 4))


def _change_sequence(case, rng):
    for index, operand in enumerate(case.operands):
        if isinstance(operand, list) and operand:
            items = replace(case, operands=list(operand))
            rng.choice([_change_one_size, _change_equal_sizes, _change_rank])(items, rng)
            case.operands[index] = items.operands[: rng.choice([0, 1, 9, 9, 9])]


_WITHOUT_TENSORS = [_change_attribute, _add_or_drop_operand, _change_sequence]
_MUTATIONS = [
    *_WITHOUT_TENSORS,
    *[_change_attribute, _change_one_size, _change_elements] * 3,
    *[_change_equal_sizes, _change_rank, _change_dtype] * 2,
    _shrink,
    _change_result_count,
]
