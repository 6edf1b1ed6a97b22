"""The back end that runs a Hugging Face model in this process."""

from __future__ import annotations

import queue
import random
import sys
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from pytest_aces.core.errors import AcesError
from pytest_aces.core.installation import missing_extra
from pytest_aces.generation.backend import LOCAL, ModelOptions, Reply, Request
from pytest_aces.generation.downloads import needs_download

try:
    import huggingface_hub
    import torch
    import transformers
except ImportError:
    _WITHOUT = "Name your coding agent or a model on a server with --model. Running a model here"
    raise missing_extra("local", _WITHOUT) from None

#: The usual choice where many samples of code are drawn and then filtered.
TEMPERATURE, TOP_P = 0.8, 0.95
#: Requests that were sent together arrive within this time of each other.
_GATHER_SECONDS = 0.25


@dataclass
class _Job:
    request: Request
    reply: Future[Reply] = field(default_factory=Future)
    prompt: list[int] = field(default_factory=list)
    written: list[int] = field(default_factory=list)
    limit: int = 0


class EmbeddedBackend:
    """Requests that wait at the same time are sampled as one batch, by a thread of its own."""

    def __init__(self, options: ModelOptions) -> None:
        self._name = options.model.removeprefix(LOCAL)
        self._temperature = TEMPERATURE if options.temperature is None else options.temperature
        self._tokenizer, self._model = _load(self._name)
        ends = self._model.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def complete(self, request: Request) -> Reply:
        job = _Job(request)
        self._jobs.put(job)
        return job.reply.result()

    def close(self) -> None:
        self._closed.set()
        # A thread that is inside torch when Python exits aborts the process.
        self._thread.join()

    def _serve(self) -> None:
        while not self._closed.is_set():
            jobs = self._gather()
            try:
                if fitting := [job for job in jobs if self._prepare(job)]:
                    self._sample(fitting)
            except Exception as error:
                hint = " Lower --concurrency." if "memory" in str(error) else ""
                failure = AcesError(f"{self._name} failed: {_first_line(error)}{hint}")
                for job in jobs:
                    if not job.reply.done():
                        job.reply.set_exception(failure)

    def _gather(self) -> list[_Job]:
        jobs = []
        try:
            while True:
                jobs.append(self._jobs.get(timeout=_GATHER_SECONDS))
        except queue.Empty:
            return jobs

    def _prepare(self, job: _Job) -> bool:
        """Tokenize its prompt, or answer at once that it does not fit."""
        job.prompt = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": job.request.prompt}],
            add_generation_prompt=True,
            return_dict=True,
        )["input_ids"]
        window = getattr(self._model.config, "max_position_embeddings", sys.maxsize)
        job.limit = min(job.request.max_tokens, window - len(job.prompt))
        if job.limit <= 0:
            problem = f"The prompt is too long for {window} tokens. Lower the prompt-size setting."
            job.reply.set_result(Reply("", tokens=0, problem=problem))
        return job.limit > 0

    def _sample(self, jobs: list[_Job]) -> None:
        def take_tokens(tokens: torch.Tensor, scores: object) -> torch.Tensor:
            for job, token in zip(jobs, tokens[:, -1].tolist(), strict=True):
                if not job.reply.done():
                    self._take(job, token)
            ended = [job.reply.done() or self._closed.is_set() for job in jobs]
            return torch.tensor(ended, device=tokens.device)

        batch = self._tokenizer.pad({"input_ids": [j.prompt for j in jobs]}, return_tensors="pt")
        self._model.generate(
            **batch.to(self._model.device),
            max_new_tokens=max(job.limit for job in jobs),
            pad_token_id=self._tokenizer.pad_token_id,
            do_sample=False,
            logits_processor=_samplers(jobs, self._temperature) if self._temperature else None,
            stopping_criteria=[take_tokens],
        )

    def _take(self, job: _Job, token: int) -> None:
        """Take a token.

        A finished reply is handed over without waiting for the rest of its batch.
        """
        job.written.append(token)
        job.request.on_token()
        if token in self._ends or len(job.written) >= job.limit:
            text = self._tokenizer.decode(job.written, skip_special_tokens=True)
            tokens = len(job.prompt) + len(job.written)
            job.reply.set_result(Reply(text, tokens, is_cut=token not in self._ends))


def _samplers(jobs: list[_Job], temperature: float) -> list[Any]:
    """Sample with a generator for each row, so that a seed means the same in any batch."""
    seeds = (random.getrandbits(31) if j.request.seed is None else j.request.seed for j in jobs)
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]

    def add_noise(tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        # With Gumbel noise, the greedy choice is a draw from the softmax.
        noise = [torch.empty(scores.shape[1]).exponential_(generator=g) for g in generators]
        return scores - torch.stack(noise).clamp(min=1e-20).log().to(scores.device)

    return [
        transformers.TemperatureLogitsWarper(float(temperature)),
        transformers.TopPLogitsWarper(TOP_P),
        add_noise,
    ]


def _load(name: str) -> tuple[Any, Any]:
    if not name:
        raise AcesError(f"Name a Hugging Face model or a folder after {LOCAL}")
    transformers.logging.set_verbosity_error()
    gpus = {"cuda": torch.cuda, "mps": torch.backends.mps}
    device = next((kind for kind, gpu in gpus.items() if gpu.is_available()), "cpu")
    try:
        if not needs_download(name):
            transformers.logging.disable_progress_bar()
        else:
            _announce_download(name)
        # The name may come from a repository's settings, so it must not be able to run code.
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, padding_side="left", trust_remote_code=False
        )
        if not tokenizer.chat_template:
            raise ValueError("it has no chat template; choose an instruction-tuned model")
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name,
            # Most processors only emulate 16-bit arithmetic.
            dtype=torch.float32 if device == "cpu" else "auto",
            use_safetensors=True,
            trust_remote_code=False,
        ).to(device)
    except Exception as error:  # Of many kinds, from the hub, the files and torch.
        raise AcesError(f"{LOCAL}{name} cannot be loaded: {_first_line(error)}") from None
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer, model


def _announce_download(name: str) -> None:
    cache = huggingface_hub.constants.HF_HUB_CACHE
    print(f"Downloading {name} from Hugging Face to {cache}, once.", file=sys.stderr, flush=True)


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".") + "."
