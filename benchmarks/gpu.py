"""Training against the plain PyTorch loop on the same card, for an ensemble of three seeds and of eight."""

import torch
from plain import HEADER, race

from tidecast.models.adversarial import SarGan
from tidecast.models.feedforward import Cnn, Mlp
from tidecast.models.recurrent import GruAttention, Lstm

if __name__ == "__main__":
    if not torch.cuda.is_available():
        raise SystemExit("torch finds no GPU.")
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    for seeds in (3, 8):
        print(f"{seeds} seeds", HEADER, sep="\n")
        for model in (GruAttention(), GruAttention(hidden=64, layers=2), Lstm(hidden=64), Mlp(), Cnn(), SarGan()):
            race(model, 10_000, epochs=3, device="cuda", seeds=range(seeds))
