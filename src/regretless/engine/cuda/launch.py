"""Launches blocks through CuPy, which here only holds memory and loads PTX."""

from __future__ import annotations

import functools
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from regretless.base.errors import InputError
from regretless.compiler.arguments import ENTRY
from regretless.compiler.kernels import Call
from regretless.engine.blocks import Block, Job, Recording, RunRange
from regretless.engine.cuda.layout import Layout
from regretless.engine.cuda.recording import WarpAccumulator, WarpProgress, run_warps
from regretless.engine.progress import DONE, STOP, Progress
from regretless.engine.running import Recorder, compile_errors, cpu_recorder
from regretless.primitives.lanes import GROUP

MOST_WARPS = 2**15
SHARE_OF_FREE_MEMORY = 0.25
POLL_SECONDS = 0.001


def cupy() -> Any:
    """Return CuPy, if it is installed and finds a GPU."""
    try:
        import cupy as library
    except ImportError:
        raise InputError(
            'device="cuda" needs CuPy: in a clone, pip install ".[cuda]", or ".[cuda12]" under CUDA 12'
        ) from None
    try:
        library.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        # CUDA says the same when there is no driver at all, and then gives its version as 0.
        if "InsufficientDriver" in str(error) and library.cuda.runtime.driverGetVersion() > 0:
            raise InputError(
                f'device="cuda" found no driver that is new enough for this CuPy ({error}); update it or, '
                'under CUDA 12, uninstall cupy-cuda13x and install the extra "cuda12"'
            ) from None
        raise InputError(
            f'device="cuda" found no GPU ({error}); install the driver of an NVIDIA card, or use device="cpu"'
        ) from None
    return library


def prepared(job: Job, seed: int, span: RunRange, upload: Any) -> tuple[Block, Layout, Call]:
    """Allocate one warp's tables as the pattern for all, lay them out, and compile for them."""
    block = Block.allocate(job, seed, span, GROUP, WarpProgress(), WarpAccumulator)
    layout = Layout(block, upload)
    return block, layout, Call(run_warps, layout.argument, GROUP, to_gpu=layout.placed)


@functools.cache
def loaded(ptx: bytes) -> tuple[Any, Any]:
    """Load a kernel. CuPy takes PTX only from a file, and may read it again, so the folder is kept."""
    folder = tempfile.TemporaryDirectory(prefix="regretless-")
    path = Path(folder.name, "kernel.ptx")
    path.write_bytes(ptx)
    return cupy().RawModule(path=str(path)).get_function(ENTRY), folder


def gpu_recorder(job: Job) -> tuple[Recorder, Call]:
    """Compile now, so that a rule which cannot run says so at once, and bind to the current GPU."""
    call = prepared(job, 0, RunRange(0, 1), cupy().asarray)[2]
    loaded(call.kernel.code)
    return functools.partial(record_on_gpu, cupy().cuda.Device().id), call


def record_on_gpu(number: int, job: Job, seed: int, span: RunRange, progress: Progress) -> Recording:
    """Launch one block, and return what it recorded."""
    library = cupy()
    with library.cuda.Device(number) as device, library.cuda.Stream(non_blocking=True) as stream:
        with compile_errors(job):
            block, layout, call = prepared(job, seed, span, library.asarray)
        scratch = [layout.reserve("arena", size) for size in call.kernel.scratch_bytes(call.words)]
        arena_bytes = layout.sizes["arena"]
        room = SHARE_OF_FREE_MEMORY * (device.mem_info[0] + library.get_default_memory_pool().free_bytes())
        if arena_bytes > room:
            raise InputError(
                f'32 runs need {arena_bytes / 1e9:.1f} GB, too much for this GPU; use device="cpu"'
            )
        warps = min(-(-span.runs // GROUP), MOST_WARPS, int(room // max(arena_bytes, 1)))
        arena, failed = library.zeros(warps * arena_bytes, np.uint8), library.zeros(1, np.int64)
        words = map(np.int64, (arena_bytes, *call.words, *scratch))
        stream.synchronize()
        loaded(call.kernel.code)[0](
            (warps,), (GROUP,), (failed, arena, *words), shared_mem=layout.sizes["shared"]
        )
        relay(progress, layout.common[id(block.progress.cells)][1], stream)
        if failed.get()[0]:
            # A thread can say only that it failed. The same runs on the CPU raise the exception itself.
            cpu_recorder(job, span.runs, "lanes")(job, seed, span, progress)
            raise RuntimeError("a run failed on the GPU, and not on the CPU")
        outputs = (block.curves.accumulator, block.totals, block.tables)
        for array in (array for each in outputs for array in (each.origins, each.sums, each.kept)):
            array[:] = layout.common[id(array)][1].get()
    return block.recording(span)


def relay(progress: Progress, on_device: Any, stream: Any) -> None:
    """Wait for a stream, carrying progress out and a request to stop in."""
    with cupy().cuda.Stream(non_blocking=True):
        while not stream.done:
            time.sleep(POLL_SECONDS)
            progress.cells[DONE] = on_device.get()[DONE]
            if progress.stopped():
                on_device[STOP:].set(progress.cells[STOP:])
