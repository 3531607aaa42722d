"""NonMaxSuppression: each class takes its best box from a heap, until that is empty or the cap is reached."""

from __future__ import annotations

import math
from dataclasses import dataclass

from torch_mlir_fixup.kernels.buffers import Buffer
from torch_mlir_fixup.kernels.code import Code, Value, maximum, minimum, select, vector
from torch_mlir_fixup.kernels.kernel import Kernel, Plan, Shape
from torch_mlir_fixup.kernels.ranking import Heap

# For each box that may be kept, a row of the result has its index and its four sides.
WORDS_OF_A_PICK = 5


@dataclass(frozen=True)
class PickBoxes(Kernel):
    """From boxes, scores, the IoU threshold and, if there is one, that of the scores.

    The result is [images, classes, words]: the number of picks, their indices, and then scratch space.
    """

    is_centred: bool
    has_threshold: bool

    @property
    def _run_length(self) -> int:
        """The heap holds only the best box of each run of so many, since a cap leaves most boxes unseen."""
        return 2 * self.machine.lanes

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        (images, classes, count), words = shapes[1], shapes[-1][-1]
        most = (words - 1 - count) // WORDS_OF_A_PICK
        return Plan(tasks=images * classes, classes=classes, count=count, words=words, most=most)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        boxes, scores, result = buffers[0], buffers[1], buffers[-1]
        picks = task * plan.words + 1
        heap = Heap(result, picks + WORDS_OF_A_PICK * plan.most, lambda box: scores[task * plan.count + box])
        kept_sides = [picks + plan.most * (1 + side) for side in range(4)]

        def best_after(box: Value, score: Value, start: Value) -> Value:
            return self._best_of_a_run(buffers, task * plan.count, plan.count, start, box, score)

        def enter(start: Value, size: list[Value]) -> list[Value]:
            box = best_after(code.constant(-1), code.constant(math.inf, "f32"), start)
            heap[size[0]] = box
            return [size[0] + select(box < plan.count, 1, 0)]

        def take_the_best(state: list[Value]) -> list[Value]:
            size, taken = state
            box = heap[code.constant(0)]
            following = best_after(box, scores[task * plan.count + box], box - box % self._run_length)
            has_more = following < plan.count
            left = select(has_more, size, size - 1)
            heap.replace_the_top(select(has_more, following, heap[size - 1]), left)
            sides = self._sides(boxes, (task // plan.classes * plan.count + box) * 4)
            result[picks + taken] = box.convert("index_cast", "i32")
            for start, side in zip(kept_sides, sides):
                result[start + taken] = side.convert("bitcast", "i32")
            overlaps = self._overlaps(result, kept_sides, taken, sides, buffers[2][0])
            return [left, taken + select(overlaps, 0, 1)]

        [size] = code.fold(0, plan.count, self._run_length, [code.constant(0)], enter)
        heap.order(size)
        _, taken = code.repeat(
            [size, code.constant(0)], lambda state: (state[0] > 0) & (state[1] < plan.most), take_the_best
        )
        result[picks - 1] = taken.convert("index_cast", "i32")

    def _best_of_a_run(
        self, buffers: list[Buffer], first: Value, count: Value, start: Value, last: Value, last_score: Value
    ) -> Value:
        """Among the boxes that rank below `last`. It is `count` if none of them competes."""
        code, run = start.code, self._run_length
        scores = buffers[1].load_some(first + start, run, count - start, math.nan)
        boxes = code.lane_numbers(run).convert("trunci", "i32") + start.convert("index_cast", "i32")
        is_later = boxes > last.convert("index_cast", "i32")
        competes = (scores < last_score) | (scores.equals(last_score) & is_later)
        if self.has_threshold:
            competes = competes & (scores > buffers[3][0])
        best = select(competes, scores, -math.inf).folded(maximum)
        found = select(competes & scores.equals(best), boxes, count.convert("index_cast", "i32"))
        return found.folded(minimum).convert("index_cast", "index")

    def _sides(self, boxes: Buffer, start: Value) -> list[Value]:
        """The least and the greatest coordinate along each of the two axes."""
        a, b, c, d = (boxes[start + index] for index in range(4))
        if self.is_centred:
            return [a - c / 2, a + c / 2, b - d / 2, b + d / 2]
        return [minimum(a, c), maximum(c, a), minimum(b, d), maximum(d, b)]

    def _overlaps(
        self, kept: Buffer, starts: list[Value], count: Value, own: list[Value], limit: Value
    ) -> Value:
        code, lanes = count.code, self.machine.lanes
        area = (own[1] - own[0]) * (own[3] - own[2])

        def compare(state: list[Value]) -> list[Value]:
            # A lane past the end is a box of no area.
            words = (kept.load_some(start + state[0], lanes, count - state[0]) for start in starts)
            other = [word.reinterpreted(vector(lanes)) for word in words]
            height = maximum(minimum(other[1], own[1]) - maximum(other[0], own[0]), 0)
            shared = (height * maximum(minimum(other[3], own[3]) - maximum(other[2], own[2]), 0)).rounded()
            union = ((other[1] - other[0]) * (other[3] - other[2])).rounded() + area.rounded() - shared
            return [state[0] + lanes, (shared / union > limit).any()]

        start = [code.constant(0), code.constant(0, "i1")]
        return code.repeat(start, lambda state: (state[0] < count) & state[1].equals(0), compare)[1]


@dataclass(frozen=True)
class ListPicks(Kernel):
    """The result of `PickBoxes` as rows of an image, a class and a box."""

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        images, classes, words = shapes[0]
        return Plan(tasks=code.constant(1), rows=images * classes, classes=maximum(classes, 1), words=words)

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        picks, result = buffers

        def one_class(row: Value, written: list[Value]) -> list[Value]:
            count = picks[row * plan.words].convert("index_cast", "index")
            for index in code.range(0, count):
                place = (written[0] + index) * 3
                result[place] = (row // plan.classes).convert("index_cast", "i64")
                result[place + 1] = (row % plan.classes).convert("index_cast", "i64")
                result[place + 2] = picks[row * plan.words + 1 + index].convert("extui", "i64")
            return [written[0] + count]

        code.fold(0, plan.rows, 1, [code.constant(0)], one_class)
