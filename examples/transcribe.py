"""`python transcribe.py AUDIO` writes down up to 30 seconds of English speech, with Whisper tiny.

It needs `faster-whisper`, for reading audio and for its spectrogram.
"""

import sys
from typing import Any

import numpy as np
from faster_whisper.audio import decode_audio, pad_or_trim
from faster_whisper.feature_extractor import FeatureExtractor
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from torch_mlir_fixup.runtime import InferenceSession

REPOSITORY = "Xenova/whisper-tiny"
START = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
MOST_TOKENS = 200


def spectrogram(path: str) -> Any:
    return FeatureExtractor()(pad_or_trim(decode_audio(path), 30 * 16_000))[None, :, :3000]


def transcribe(encoder: Any, decoder: Any, tokenizer: Tokenizer, path: str) -> str:
    [encoded] = encoder.run(["last_hidden_state"], {"input_features": spectrogram(path)})
    pasts = [info for info in decoder.get_inputs() if info.name.startswith("past_key_values")]
    feed = {info.name: np.zeros((1, info.shape[1], 0, info.shape[3]), np.float32) for info in pasts}
    feed["encoder_hidden_states"] = encoded
    wanted = list(feed)[:-1]
    tokens, seen = [tokenizer.token_to_id(token) for token in START], 0
    while tokens[-1] != tokenizer.token_to_id("<|endoftext|>") and len(tokens) < MOST_TOKENS:
        # An If in the decoder picks between the first step and the later ones.
        feed |= {"input_ids": np.array([tokens[seen:]]), "use_cache_branch": np.array([seen > 0])}
        presents = [name.replace("past_key_values", "present") for name in wanted]
        logits, *cache = decoder.run(["logits", *presents], feed)
        feed |= dict(zip(wanted, cache))
        # The keys and values of the audio are computed once.
        wanted, seen = [name for name in wanted if ".decoder." in name], len(tokens)
        tokens.append(int(logits[0, -1].argmax()))
    return str(tokenizer.decode(tokens)).strip()


if __name__ == "__main__":
    files = [
        hf_hub_download(REPOSITORY, f"onnx/{name}.onnx") for name in ("encoder_model", "decoder_model_merged")
    ]
    print(transcribe(*map(InferenceSession, files), Tokenizer.from_pretrained(REPOSITORY), sys.argv[1]))
