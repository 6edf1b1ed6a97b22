import gc
import time
from concurrent.futures import ThreadPoolExecutor

from pytest_aces.core.source.python_file import Source


def test_threads_can_parse_while_a_gc_callback_switches_between_them():
    text = "".join(f"def f{n}(x):\n    return [x + {n} for _ in 'ab']\n" for n in range(100))

    def parse(depth):
        return parse(depth - 1) if depth else len(Source.from_text(text, "m.py").tree.body)

    def let_another_thread_in(phase, details):
        time.sleep(0.0001)

    gc.callbacks.append(let_another_thread_in)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(parse, range(12))) == [100] * 12
    finally:
        gc.callbacks.remove(let_another_thread_in)
