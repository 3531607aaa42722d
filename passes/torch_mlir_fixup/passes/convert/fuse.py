"""Gives each region of elementwise ops, views and reductions one kernel of ours. See `fusion/`.

%y = Relu(Add(Launch(product, %x, %w), %b))   =>   %y = Launch(product with max(anchor + b, 0), %x, %w, %b)
"""

from __future__ import annotations

from collections.abc import Sequence

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.devices.cpus import Machine
from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.fusion.emitting import Call, call_for
from torch_mlir_fixup.fusion.forms import dims_of
from torch_mlir_fixup.fusion.grouping import Grouping
from torch_mlir_fixup.fusion.sizes import Sizes
from torch_mlir_fixup.fusion.survey import Survey
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.launches import Launch, as_launch, make_launch
from torch_mlir_fixup.ir.types import INT
from torch_mlir_fixup.kernels.kernel import Kernel
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    if not unit.target.fuses or not unit.function.opset:
        return False
    unit.commit_types()
    fusing = _Fusing(unit)
    fusing.block(unit.function.body, None)
    substitute(unit.function.body, fusing.replaced)
    return True


class _Fusing:
    def __init__(self, unit: Unit) -> None:
        assert unit.target.processor
        self._unit, self._machine = unit, Machine.of(unit.target.processor)
        self._constants: set[Value] = set()
        self.replaced: dict[Value, Value] = {}

    def block(self, block: Block, outer: Sizes | None) -> None:
        sizes, opset = Sizes(outer), self._unit.function.opset
        survey = Survey(sizes, opset, self._constants)
        sizes.learn_new(block.args)
        for node in block.nodes:
            for inner in node.blocks:
                self.block(inner, sizes)
            survey.visit(node)
        grouping = Grouping(block, survey)
        nodes: list[Node] = []
        checked: set[Dim] = {1}
        for node in block.nodes:
            build = Builder(nodes, node, opset)
            for form in filter(None, map(survey.forms.get, node.results)):
                for holds, requirement in () if self._unit.options.strict else form.checks:
                    if holds not in checked:
                        checked.add(holds)
                        build.check(sizes.truth(build, holds), f"{node.label}: {requirement}")
            self._replace(node, build, survey, grouping)
        block.nodes = nodes

    def _replace(self, node: Node, build: Builder, survey: Survey, grouping: Grouping) -> None:
        """What has become part of a region stays, and is dead."""
        roots = [value for value in node.results if value in grouping.regions]
        for root in roots:
            _launch(
                build, survey.sizes, call_for(grouping.regions[root], survey, grouping, self._machine), root
            )
        if node in survey.size_reads:
            self.replaced[node.results[0]] = _on_the_host(
                build, survey.sizes, survey.size_reads[node], node.results[0]
            )
        elif node.results and node.results[0] in survey.anchors:
            launch = as_launch(node)
            assert isinstance(launch.kernel, Kernel)
            call = Call(launch.kernel, list(map(node.operand, range(launch.operands))), [])
            _launch(build, survey.sizes, call, node.results[0])
        elif not roots:
            build.keep(node)


def _launch(build: Builder, sizes: Sizes, call: Call, result: Value) -> None:
    dims = dims_of(result)
    static = tuple(dim if isinstance(dim, int) else None for dim in dims)
    integers = [sizes.make(build, dim) for dim in dims if not isinstance(dim, int)]
    integers += [sizes.value_of(build, index) for index in call.integers]
    launch = Launch(call.kernel, len(call.tensors), str(result.tensor.dtype), static)
    build.nodes.append(make_launch(launch, [*call.tensors, *integers], result, build.like))


def _on_the_host(build: Builder, sizes: Sizes, items: Sequence[Dim], like: Value) -> Value:
    if like.type == INT:
        return sizes.make(build, items[0])
    made = sizes.tensor_of(build, items, len(dims_of(like)))
    made.fact = like.fact
    return build.cast(made, like.type)
