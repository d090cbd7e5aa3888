"""The hot loops are vectorised, and need no particular instruction set."""

import os
import re
import subprocess
import sys

import numba
import numpy as np
import pytest

from penchant.compute import REORDERED_SUMS
from penchant.models import (
    AspectModel,
    BiasedMF,
    ImplicitALS,
    als_kernels,
    aspects_em,
    bmf_sweep,
    top,
)
from penchant.simulate import simulate_shop


def fitted_arrays():
    events = simulate_shop(3000).events
    als = ImplicitALS(16, iterations=2).fit(events)
    _, scores = top.top_items(als.user_factors, als.item_factors, 5)
    # A longer chain, or an SVD's signs, would turn rounding into other random draws.
    aspects, bmf = (
        AspectModel(4, iterations=3).fit(events),
        BiasedMF(sweeps=3, purchase_factors=0).fit(events),
    )
    return {"scores": scores, "shares": aspects.shares, "biases": bmf.item_biases}


@pytest.mark.parametrize(
    "kernel",
    [als_kernels.descend, als_kernels.converge, aspects_em._expect, bmf_sweep._redraw, top._search],
    ids=lambda kernel: kernel.__name__,
)
def test_the_arithmetic_is_on_vectors(kernel):
    fitted_arrays()
    # Compiled again, because code from the cache cannot be inspected.
    signature = kernel.signatures[0]
    fresh = numba.njit(signature, fastmath=REORDERED_SUMS, error_model="numpy")(kernel.py_func)
    lanes = "i32" if kernel is top._search else "float"
    assert re.search(rf"mul[\w ]* <\d+ x {lanes}>", fresh.inspect_llvm(signature))


def test_a_plain_processor_gives_the_same_models(tmp_path):
    plain = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    subprocess.run([sys.executable, __file__], cwd=tmp_path, env=os.environ | plain, check=True)
    with np.load(tmp_path / "arrays.npz") as theirs:
        for name, ours in fitted_arrays().items():
            np.testing.assert_allclose(theirs[name], ours, atol=0.01)


if __name__ == "__main__":
    np.savez("arrays.npz", **fitted_arrays())
