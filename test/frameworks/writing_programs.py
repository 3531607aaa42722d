"""Scripted functions that write in place. Each takes one float tensor of shape [3, 4]."""

import torch
import torch.nn.functional as F

KEPT, LOST = [], []


def kept(function):
    """The export of this one is right."""
    KEPT.append(function)
    return function


def lost(function):
    """PyTorch's exporter changes this one's result, for some input and with no error."""
    LOST.append(function)
    return function


@kept
def own_name(x):
    y = x * 2
    y.relu_()
    y += x
    return y


@kept
def in_a_branch(x):
    y = x * 2
    if x.sum() > 0:
        y.add_(1)
    return y


@kept
def in_a_loop(x):
    y = x * 2
    for _ in range(x.size(0)):
        y.mul_(0.5)
    return y


@kept
def carried_sum(x):
    total = torch.zeros_like(x[0])
    for row in range(x.size(0)):
        total += x[row]
    return total


@kept
def fresh_on_every_trip(x):
    rows = []
    state = x[0]
    for row in range(x.size(0)):
        new = state + x[row]
        new.relu_()
        rows.append(new * state)
        state = new
    return torch.stack(rows)


@kept
def assignment(x):
    y = x * 2
    y[1, :2] = x[0, 2:]
    return y


@kept
def assignment_in_a_loop(x):
    y = torch.zeros_like(x)
    for row in range(x.size(0)):
        y[row] = x[row] * row
    return y


@kept
def assignment_in_a_branch(x):
    y = x * 2
    if x.sum() > 0:
        y[0] = x[1]
    return y


@kept
def assignment_by_mask(x):
    y = x * 2
    y[y < 0] = 0.0
    return y


@kept
def view_whose_base_is_dead(x):
    y = (x * 2).view(-1)
    y.add_(1)
    return y


@kept
def only_the_size_of_the_base(x):
    y = x * 2
    flat = y.view(-1)
    flat.add_(1)
    return flat * y.size(0)


@kept
def flag_of_a_library_function(x):
    return F.relu(x * 2, inplace=True) + F.relu(x, inplace=False) + x


@kept
def chosen_and_fresh(x):
    y = x * 2 if x.sum() > 0 else x + 1
    y.relu_()
    return y


@kept
def to_the_argument(x):
    x.add_(1)
    return x * 2


@kept
def to_the_argument_in_a_branch(x):
    if x.sum() > 0:
        x.add_(1)
    return x * 2


@lost
def through_a_view(x):
    y = x * 2
    y.view(-1).add_(1)
    return y


@lost
def under_a_view(x):
    y = x * 2
    row = y[0]
    y.add_(1)
    return row


@lost
def through_a_chosen_alias(x):
    a, b = x + 1, x + 2
    chosen = a if x.sum() > 0 else b
    chosen.mul_(3)
    return a - b


@lost
def only_for_negative_inputs(x):
    y = x * 2
    if x.sum() < 0:
        y.t().mul_(3)
    return y


@lost
def to_an_item_of_a_list(x):
    y = x * 2
    rows = [y]
    for _ in range(x.size(0)):
        y.add_(1)
        rows.append(y)
    return torch.stack(rows)


@lost
def through_a_list(x):
    y = x * 2
    for part in y.split(1):
        part.add_(1)
    return y


@lost
def through_a_carried_alias(x):
    start = x * 2
    y = start
    for _ in range(x.size(0)):
        y += 1
    return y + start


@lost
def assignment_under_a_view(x):
    y = x * 2
    flat = y.view(-1)
    y[0] = x[1]
    return flat


@kept
def augmented_assignment(x):
    y = x * 2
    y[0] += 1
    return y


@kept
def augmented_slice_in_branch(x):
    y = x * 2
    if x.sum() > 0:
        y[:, 1:] *= 2
    return y


@lost
def assignment_through_a_named_row(x):
    y = x * 2
    row = y[0]
    row[1] = 5.0
    return y + row


@lost
def list_alias(x):
    a = [x]
    b = a if x.sum() > 0 else [x, x]
    b.append(x * 2)
    return torch.cat(a)


@kept
def list_set_item(x):
    a = [x, x * 2]
    if x.sum() > 0:
        a[0] = x * 3
    return torch.cat(a)


@lost
def out_variant(x):
    y = x * 2
    torch.add(x, x + 1, out=y)
    return y


@lost
def chain_in_branch(x):
    y = x * 2
    if x.sum() > 0:
        y.add_(1).mul_(2)
    return y


@kept
def in_a_branch_in_a_loop(x):
    y = x * 2
    for i in range(x.size(0)):
        if x[i].sum() > 0:
            y += 1
        y[i] = y[i] * 2
    return y


@kept
def assignment_by_slice_and_indices(x):
    y = x * 2
    y[:, x[0].argmax().view(1)] = 7.0
    return y


@kept
def yielded_under_another_name(x):
    a, b = x * 2, x * 3
    for _ in range(x.size(0)):
        a = b.mul_(2)
    return a


@lost
def through_an_item_of_a_list(x):
    rows = [x * 7]
    last = rows[-1]
    last += 1
    return torch.stack(rows)


@lost
def chain_on_a_view(x):
    y = (x * 2).t()
    y.add_(1).mul_(2)
    return y


@kept
def to_the_result_of_a_write(x):
    y = x * 2
    if x.sum() < 0:
        y += y * 0.5
        y.add_(1)
    return y


@kept
def yielded_by_its_own_name(x):
    a, b = x * 2, x * 3
    if x.sum() < 0:
        b.mul_(2)
        a = b
    return a + b


@kept
def to_the_argument_after_a_read_in_a_loop(x):
    total = x * 2
    for _ in range(x.size(0)):
        total = total + x
        x.add_(1)
    return total


@kept
def to_the_argument_after_an_assignment(x):
    x[0] = 5.0
    x.add_(1)
    return x


@kept
def append_in_an_inner_loop(x):
    rows = [x]
    for _ in range(x.size(0)):
        rows.append(x * 2)
        for _ in range(x.size(0)):
            rows.append(x * 3)
    return torch.cat(rows)


@kept
def last_item_of_a_list(x):
    rows = [x, x * 2]
    if x.sum() < 0:
        rows[-1] = x * 3
    return torch.cat(rows)


@kept
def copy_of_a_row(x):
    y = x * 2
    y.copy_(x[0])
    return y
