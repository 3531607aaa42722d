"""`python generate_text.py MODEL.onnx TOKENIZER PROMPT` continues a text, with a cache of keys and values.

MODEL.onnx is a decoder as optimum or onnxruntime's model builder exports it, and TOKENIZER its name on
Hugging Face.
"""

import sys
from typing import Any

import numpy as np

from torch_mlir_fixup.runtime import InferenceSession


def generate(session: Any, prompt: list[int], count: int) -> list[int]:
    """The `count` likeliest tokens, one after the other."""
    inputs = session.get_inputs()
    pasts = [info for info in inputs if info.name.startswith("past_key_values")]
    presents = [info.name.replace("past_key_values", "present") for info in pasts]
    cache = [np.zeros((1, info.shape[1], 0, info.shape[3]), np.float32) for info in pasts]
    tokens, seen = list(prompt), 0
    for _ in range(count):
        feed = {
            "input_ids": np.array([tokens[seen:]]),
            "position_ids": np.arange(seen, len(tokens))[None],
            "attention_mask": np.ones((1, len(tokens)), np.int64),
            **{info.name: array for info, array in zip(pasts, cache)},
        }
        logits, *cache = session.run(["logits", *presents], {info.name: feed[info.name] for info in inputs})
        seen = len(tokens)
        tokens.append(int(logits[0, -1].argmax()))
    return tokens[len(prompt) :]


if __name__ == "__main__":
    from tokenizers import Tokenizer

    model, tokenizer_name, text = sys.argv[1:]
    tokenizer = Tokenizer.from_pretrained(tokenizer_name)
    print(text + tokenizer.decode(generate(InferenceSession(model), tokenizer.encode(text).ids, 30)))
