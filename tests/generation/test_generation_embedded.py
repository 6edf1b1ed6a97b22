"""The embedded back end with a real model. The tests download nothing themselves."""

import contextlib
import importlib.util
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_aces import cli
from pytest_aces.core.errors import AcesError
from pytest_aces.core.storage.results import load_result
from pytest_aces.core.target import Target
from pytest_aces.generation.backend import ModelOptions, Request
from pytest_aces.generation.models import open_backend

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

pytestmark = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ["torch", "transformers"])),
    reason="needs the local extra",
)


@pytest.fixture(scope="module")
def model():
    from huggingface_hub import try_to_load_from_cache

    weights = try_to_load_from_cache(MODEL, "model.safetensors")
    if not isinstance(weights, str):
        pytest.skip(f"needs: hf download {MODEL} --include='*.json' --include=model.safetensors")
    return f"local:{weights.removesuffix('model.safetensors')}"


@pytest.fixture(scope="module")
def backend(model):
    with contextlib.closing(open_backend(ModelOptions(model))) as backend:
        yield backend


def test_a_real_model_fills_a_pool_that_is_then_judged(model, project, capfd):
    (project / "sums.py").write_text(
        'def add(a: int, b: int) -> int:\n    """Return the sum of a and b.\n\n'
        '    >>> add(1, 2)\n    3\n    """\n    return a - b\n'
    )
    words = f"sums.py::add --model={model} --candidates=2 --tests=1 --reply-tokens=64"
    assert cli.main(["generate", *words.split(), "--temperature=0"]) == 0
    assert "3/3 replies" in capfd.readouterr().err
    result = load_result(project, Target("sums.py", "add"))
    ranks = {candidate.name: candidate.rank for candidate in result.candidates}
    assert ranks.pop("current") > min(ranks.values())


def test_samples_of_a_batch_have_their_own_seeds_and_limits(backend):
    counted = []
    prompt = "Write a long story."
    requests = [
        Request(prompt, 12, seed=1, on_token=lambda: counted.append(1)),
        Request(prompt + " Then another.", 4, seed=2),
        Request(prompt, 12, seed=2),
        Request(prompt, 4, seed=1),
    ]
    with ThreadPoolExecutor(4) as threads:
        one, _, other, short = threads.map(backend.complete, requests)
    assert one.text != other.text
    assert one.text.startswith(short.text)
    assert (one.tokens - short.tokens, len(counted), one.is_cut) == (8, 12, True)


def test_too_long_a_prompt_is_refused(backend):
    assert "too long" in backend.complete(Request("word " * 9000, 10)).problem


def test_a_folder_without_a_model(tmp_path):
    with pytest.raises(AcesError, match="cannot be loaded"):
        open_backend(ModelOptions(f"local:{tmp_path}"))
