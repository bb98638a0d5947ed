"""Runs a small network of random weights, and prints torch.profiler's self time by operator."""

import sys

import torch
from torch import nn
from torch.nn import functional

STEPS = 12


def main() -> None:
    torch.manual_seed(1)
    torch.set_num_threads(2)
    stem, norm = nn.Conv2d(3, 48, 7, padding=3), nn.LayerNorm(256)
    up, down = nn.Linear(256, 1024), nn.Linear(1024, 256)
    images = torch.randn(8, 3, 64, 64)

    def step() -> None:
        tokens = functional.max_pool2d(stem(images), 2).reshape(8, -1, 256).repeat(1, 3, 1)
        for _ in range(2):
            scores = torch.bmm(tokens, tokens.transpose(1, 2))
            tokens = norm(torch.bmm(torch.softmax(scores, -1), tokens))
            tokens = down(functional.gelu(up(tokens)))

    with torch.inference_mode():
        step()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            print("ready 1", flush=True)
            sys.stdin.read()
            for _ in range(STEPS):
                step()
    for event in profile.key_averages():
        if event.key.startswith("aten::"):
            print(event.key.removeprefix("aten::"), round(1000 * event.self_cpu_time_total))


if __name__ == "__main__":
    main()
