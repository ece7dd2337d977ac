"""Fetch and run an ESM-2 language model (Lin et al., 2023) through `transformers`."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from safetensors import SafetensorError

from deepcnf.errors import InputError, UnavailableError, require

if TYPE_CHECKING:
    from numpy.typing import NDArray

WINDOW = 1022
"""The longest sequence that ESM-2 was trained on."""
_OVERLAP = 256
_GPU_TOKENS = 1 << 14
_FILES = ("config.json", "vocab.txt", "model.safetensors")


class Window(NamedTuple):
    """A piece of a sequence, and the rows of its embedding that are kept."""

    letters: str
    kept: slice


def windows(sequence: str) -> list[Window]:
    """Evenly spaced windows that overlap; a residue takes the one whose centre is nearest."""
    spare = max(len(sequence) - WINDOW, 0)
    count = 1 + math.ceil(spare / (WINDOW - _OVERLAP))
    starts = np.linspace(0, spare, count, dtype=int).tolist()
    cuts = [0, *((left + WINDOW + right) // 2 for left, right in pairwise(starts)), len(sequence)]
    return [
        Window(sequence[start : start + WINDOW], slice(first - start, last - start))
        for start, (first, last) in zip(starts, pairwise(cuts), strict=True)
    ]


def _download(name: str) -> Path:
    """The folder of a hub model. A model in the hub's cache costs no request."""
    hub = require("huggingface_hub", "esm")
    try:
        paths = [hub.try_to_load_from_cache(name, file) for file in _FILES]
        if not all(isinstance(path, str) for path in paths):
            size = hub.get_hf_file_metadata(hub.hf_hub_url(name, _FILES[-1])).size
            logging.getLogger(__name__).warning(
                "downloading %s (%.0f MB) into %s", name, size / 1e6, hub.constants.HF_HUB_CACHE
            )
            paths = [hub.hf_hub_download(name, file) for file in _FILES]
    except hub.errors.HFValidationError:
        raise InputError(f"{name}: neither a folder nor the name of a hub model") from None
    except Exception as error:  # The hub's HTTP library, and so its errors, vary by release.
        raise UnavailableError(
            f"{name} is not cached and could not be downloaded ({type(error).__name__}): "
            f"where there is a network, run `hf download {name} {' '.join(_FILES)}`, "
            f"and copy the folder models--{name.replace('/', '--')} to {hub.constants.HF_HUB_CACHE}"
        ) from error
    return Path(paths[0]).parent


@contextmanager
def _quiet(transformers: Any) -> Iterator[None]:
    """Hold back the progress bar, and the report that the unused output layer was not loaded."""
    log = transformers.logging
    level, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    finally:
        log.set_verbosity(level)
        if bars:
            log.enable_progress_bar()


class LanguageModel:
    """ESM-2 on a CUDA GPU if there is one, in bfloat16 where the hardware has it."""

    def __init__(self, folder: Path) -> None:
        torch = self._torch = require("torch", "esm")
        transformers = require("transformers", "esm")
        gpu = torch.cuda.is_available()
        native = (
            torch.cuda.get_device_capability() >= (8, 0)
            if gpu
            else torch.cpu._is_avx512_bf16_supported()
        )
        try:
            with _quiet(transformers):
                network, report = transformers.EsmModel.from_pretrained(
                    folder,
                    add_pooling_layer=False,
                    dtype=torch.bfloat16 if native else torch.float32,
                    use_safetensors=True,
                    output_loading_info=True,
                )
            tokens = (folder / "vocab.txt").read_text().split()
            self._start, self._end, self._pad = map(tokens.index, ("<cls>", "<eos>", "<pad>"))
            # Not the tokenizer: it makes one token of a run of letters it lacks, such as `J*`.
            known = [chr(byte) if chr(byte) in tokens else "X" for byte in range(256)]
            self._tokens = np.array([tokens.index(letter) for letter in known])
        except (OSError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"{folder}: not an ESM-2 model ({reason})") from None
        if any(not key.startswith("contact_head") for key in report["missing_keys"]):
            raise InputError(f"{folder}: not an ESM-2 model (weights are missing)")
        self._network = network.to("cuda" if gpu else "cpu")
        self.width: int = network.config.hidden_size
        # A CPU gains nothing from padded batches, and they would make a protein's rounding
        # depend on its neighbours.
        self.batch_tokens = _GPU_TOKENS if gpu else 1

    def embed(
        self, sequences: Sequence[str], threads: int | None = None
    ) -> list[NDArray[np.float16]]:
        """A row a residue for each sequence."""
        pieces = [windows(sequence) for sequence in sequences]
        texts = dict.fromkeys(window.letters for piece in pieces for window in piece)
        waiting = sorted(texts, key=len, reverse=True)
        rows: dict[str, NDArray[np.float16]] = {}
        before = self._torch.get_num_threads()
        self._torch.set_num_threads(threads or before)
        try:
            while (done := len(rows)) < len(waiting):
                batch = waiting[done : done + max(self.batch_tokens // len(waiting[done]), 1)]
                rows.update(zip(batch, self._forward(batch), strict=True))
        finally:
            self._torch.set_num_threads(before)
        return [np.concatenate([rows[w.letters][w.kept] for w in piece]) for piece in pieces]

    def _forward(self, batch: Sequence[str]) -> NDArray[np.float16]:
        """Padded rows for sequences that come longest first."""
        ids = np.full((len(batch), len(batch[0]) + 2), self._pad)
        ids[:, 0] = self._start
        for row, text in zip(ids, batch, strict=True):
            row[1 : len(text) + 1] = self._tokens[np.frombuffer(text.encode(), np.uint8)]
            row[len(text) + 1] = self._end
        with self._torch.inference_mode():
            inputs = self._torch.from_numpy(ids).to(self._network.device)
            hidden = self._network(inputs, (inputs != self._pad).long()).last_hidden_state
            rows: NDArray[np.float16] = hidden[:, 1:-1].half().cpu().numpy()
        return rows


@cache
def load(model: str) -> LanguageModel:
    """Open a folder or a hub model, once a process."""
    require("torch", "esm")
    return LanguageModel(Path(model) if Path(model).is_dir() else _download(model))
