"""Writes a small Llama model of random weights, in llama.cpp's GGUF format. It has no tokenizer."""

import struct
from pathlib import Path
from typing import Iterator, Union

import numpy

LAYERS, WIDTH, HIDDEN, HEADS, WORDS = 4, 512, 1536, 8, 2048
VERSION, ALIGNMENT = 3, 32
UINT32, FLOAT32, STRING = 4, 6, 8  # the types of settings
TENSOR_F32, TENSOR_F16 = 0, 1

SETTINGS: dict[str, Union[int, float, str]] = {
    "general.architecture": "llama", "tokenizer.ggml.model": "none", "llama.vocab_size": WORDS,
    "llama.context_length": 2048, "llama.embedding_length": WIDTH, "llama.block_count": LAYERS,
    "llama.feed_forward_length": HIDDEN, "llama.attention.head_count": HEADS,
    "llama.attention.layer_norm_rms_epsilon": 1e-5,
}


def shapes() -> Iterator[tuple[str, tuple[int, ...]]]:
    """With the innermost dimension first, as the format has them."""
    yield from (("token_embd", (WIDTH, WORDS)), ("output_norm", (WIDTH,)),
                ("output", (WIDTH, WORDS)))
    for layer in range(LAYERS):
        for name in ("attn_norm", "ffn_norm"):
            yield f"blk.{layer}.{name}", (WIDTH,)
        for name in ("attn_q", "attn_k", "attn_v", "attn_output"):
            yield f"blk.{layer}.{name}", (WIDTH, WIDTH)
        for name in ("ffn_gate", "ffn_up"):
            yield f"blk.{layer}.{name}", (WIDTH, HIDDEN)
        yield f"blk.{layer}.ffn_down", (HIDDEN, WIDTH)


def text(words: str) -> bytes:
    return struct.pack("<Q", len(words)) + words.encode()


def setting(value: Union[int, float, str]) -> bytes:
    if isinstance(value, str):
        return struct.pack("<I", STRING) + text(value)
    return struct.pack("<If", FLOAT32, value) if isinstance(value, float) else struct.pack(
        "<II", UINT32, value)


def write_model(path: Path) -> None:
    random = numpy.random.default_rng(1)
    head = b"GGUF" + struct.pack("<IQQ", VERSION, len(list(shapes())), len(SETTINGS))
    head += b"".join(text(name) + setting(value) for name, value in SETTINGS.items())
    data = bytearray()
    for name, shape in shapes():
        is_matrix = len(shape) == 2
        head += text(f"{name}.weight") + struct.pack(
            f"<I{len(shape)}QIQ", len(shape), *shape, TENSOR_F16 if is_matrix else TENSOR_F32,
            len(data))
        data += random.normal(0, 0.02, shape).astype("<f2" if is_matrix else "<f4").tobytes()
    path.write_bytes(head + bytes(-len(head) % ALIGNMENT) + data)
