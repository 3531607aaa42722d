"""`make benchmark`: full-size models beside onnxruntime and OpenVINO. It draws docs/speed.svg.

With `--avx2`, it only compares a module for AVX2 with OpenVINO held to the same.
"""

import os
import runpy
import statistics
import sys
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from matplotlib import pyplot
from measure import best_of
from peers import fastest, openvino_peer, peer, show

from models.catalog import MODELS, TIMED
from torch_mlir_fixup.runtime import InferenceSession

ROOT = Path(__file__).parents[1]
GENERATED_TOKENS, LONG_PROMPT = 64, 960
generate = runpy.run_path(str(ROOT / "examples" / "generate_text.py"))["generate"]


def calls(threads: int, is_avx2: bool = False) -> dict[str, float]:
    ratios, flags = {}, ["--iree-llvmcpu-target-cpu=x86-64-v3"] * is_avx2
    for model in TIMED:
        session = InferenceSession(model.path, threads=threads, fallback=False, iree_flags=flags)
        original, other = peer(model.path, threads), openvino_peer(model.path, threads)
        for phase, feed in zip(model.timed, model.feeds_for(original)):
            # onnxruntime cannot be held to AVX2.
            peers = [] if is_avx2 else [partial(original.run, None, feed)]
            peers += [partial(other, feed)] if other and answers(other, feed, original) else []
            if peers:
                ours, *theirs = fastest(partial(session.run, None, feed), *peers, threads=threads)
                work = f"{model.title}, {phase}" if phase else model.title
                ratios[work] = show(work, ours, min(theirs))
    print(f"{threads} threads: geometric mean {statistics.geometric_mean(ratios.values()):.2f}x\n")
    return ratios


def answers(openvino: Any, feed: dict[str, Any], original: Any) -> bool:
    """OpenVINO rejects some feeds, and gives empty results for others."""
    try:
        return bool(openvino(feed)[0].shape == original.run(None, feed)[0].shape)
    except RuntimeError:
        return False


def generation(name: str, threads: int) -> None:
    path = MODELS[name].path
    sessions = InferenceSession(path, threads=threads, fallback=False), peer(path, threads)
    runs = [partial(generate, session, list(range(100, 116)), GENERATED_TOKENS) for session in sessions]
    ours, theirs = (GENERATED_TOKENS / seconds for seconds in fastest(*runs, threads=threads))
    print(
        f"{name}, {threads} threads: {ours:.0f} tokens a second, and {theirs:.0f} in onnxruntime", flush=True
    )


def long_cache(name: str) -> None:
    """The mean step, so that those count in which a buffer has to grow."""

    def step_time(session: Any) -> float:
        starts = []

        def run(*arguments: Any) -> Any:
            starts.append(time.process_time())
            return session.run(*arguments)

        generate(
            SimpleNamespace(run=run, get_inputs=session.get_inputs), [100] * LONG_PROMPT, GENERATED_TOKENS
        )
        return (time.process_time() - starts[1]) / (GENERATED_TOKENS - 1)

    path = MODELS[name].path
    sessions = InferenceSession(path, threads=1, fallback=False), peer(path)
    show(f"{name}, a step with about 1,000 cached tokens", *map(step_time, sessions))


def checks(name: str) -> None:
    path = MODELS[name].path
    sessions = [
        InferenceSession(path, threads=1, fallback=False, skip=skip)
        for skip in ([], ["data-checks", "size-checks"])
    ]
    feed = MODELS[name].feeds_for(sessions[0])[len(MODELS[name].timed) - 1]
    show(f"{name} with its checks against without", *fastest(*(partial(s.run, None, feed) for s in sessions)))


def draw(series: dict[str, dict[str, float]]) -> None:
    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "speed"}
    figure, axes = pyplot.subplots(figsize=(7, 7), layout="constrained")
    for index, (label, ratios) in enumerate(series.items()):
        places = [place + 0.4 * index - 0.2 for place in range(len(ratios))]
        axes.bar_label(axes.barh(places, list(ratios.values()), 0.4, label=label), fmt="%.2f", fontsize=8)
    axes.axvline(1, color="black", linewidth=1, label="the faster peer")
    axes.set_yticks(range(len(ratios)), list(ratios))
    axes.set_xlabel("Time against the faster of onnxruntime and OpenVINO; less is faster")
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(ROOT / "docs" / "speed.svg", metadata={"Date": None})


def main() -> None:
    draw({"one thread": calls(1), "two threads": calls(2)})
    for name in ("distilgpt2", "smollm2_int4"):
        generation(name, 1)
        generation(name, 2)
        long_cache(name)
    for name in ("minilm", "distilgpt2"):
        checks(name)
    path = MODELS["minilm"].path
    starts = partial(InferenceSession, path, threads=1), partial(peer, path)
    show("Starting a session on MiniLM, from the cache", *fastest(*starts))
    start = "import sys, {} as ort; ort.InferenceSession(sys.argv[1])"
    programs = [start.format(module) for module in ("torch_mlir_fixup.runtime", "onnxruntime")]
    costs = best_of(10, *([sys.executable, "-c", program, path] for program in programs))
    show("The same, as a whole process", *(cost.seconds for cost in costs))


if __name__ == "__main__":
    if sys.argv[1:] == ["--avx2"]:
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
        calls(1, is_avx2=True)
    else:
        main()
