"""The engine by itself, at the base size: its numbers, speed, memory and kernels."""

import os
from contextlib import closing

from benchmarks import forced
from benchmarks.gpu.trial import Trial
from tests.support.cuda import checks
from tests.support.seeded import forced_jobs
from tsuyaku.engine.cuda.device import check_gpu, inspect_gpu
from tsuyaku.engine.cuda.lanes import MEBIBYTE
from tsuyaku.engine.engine import Engine
from tsuyaku.engine.jobs import Job
from tsuyaku.loading.model import model_from_checkpoint
from tsuyaku_export.checkpoint import Checkpoint

# In nats for each token: some ten roundings of a logit near 10, at each precision.
TOLERANCES = {"fp32": 1e-3, "fp16": 0.05, "bf16": 0.4}
BULK_SENTENCES = 6144
PEER_BATCH_SENTENCES = 256
MEMORY_SETTING_MB = 4096
MEMORY_GROWTH_MB = 32  # the driver reserves memory in blocks
SLOWEST_KERNELS = 15


def numbers(trial: Trial) -> None:
    checkpoint = trial.base_model()
    probe = checkpoint, trial.precision, trial.gpu, _jobs(trial, checkpoint, 96)
    error = checks.log_probability_error(*probe)
    trial.at_most("log-probabilities against the CPU's", error, TOLERANCES[trial.precision])
    if not trial.rehearse:
        trial.at_most("replay against eager runs", checks.replay_error(*probe), TOLERANCES["fp32"])


def speed(trial: Trial) -> None:
    checkpoint = trial.base_model()
    jobs = _jobs(trial, checkpoint, BULK_SENTENCES)

    def rates(system: forced.System, bulk_jobs: list[Job]) -> tuple[float, float]:
        [bulk] = forced.token_rates({"": system}, bulk_jobs, rounds=3).values()
        [alone] = forced.token_rates({"": system}, jobs[2:3], rounds=9).values()
        return bulk, alone

    with closing(_engine(trial, checkpoint)) as engine:
        our_bulk, our_alone = rates(forced.ours(engine), jobs)
    print(f"tsuyaku: {our_bulk:.0f} tokens/s, and {1000 / our_alone:.2f} ms a token alone")
    peers = {"transformers": forced.transformers_peer, "CTranslate2": forced.ctranslate2_peer}
    for name, open_peer in peers.items():
        try:
            peer = open_peer(checkpoint, trial.placement["device"], PEER_BATCH_SENTENCES)
            bulk, alone = rates(peer, jobs[: 6 * PEER_BATCH_SENTENCES])  # whole batches only
        except Exception as error:  # its own CUDA libraries may be missing
            print(f"{name} is left out: {error}")
            continue
        print(
            f"{name}: {bulk:.0f} tokens/s (we are {our_bulk / bulk:.1f}x), "
            f"and {1000 / alone:.2f} ms a token alone ({our_alone / alone:.1f}x)"
        )


def memory(trial: Trial) -> None:
    """By the driver's count, so nothing else should be using the GPU."""
    if trial.rehearse:
        print("left out of a rehearsal")
        return
    os.environ["TSUYAKU_GPU_MEMORY_MB"] = str(MEMORY_SETTING_MB)
    checkpoint = trial.base_model()
    check_gpu(0)
    free_at_start = inspect_gpu(0).free_bytes

    def used_mb() -> float:
        return (free_at_start - inspect_gpu(0).free_bytes) / MEBIBYTE

    left = []
    for _ in range(3):
        with closing(_engine(trial, checkpoint)) as engine:
            engine.submit(_jobs(trial, checkpoint, 512)).result()
            trial.at_most("MB used, against the setting", used_mb(), MEMORY_SETTING_MB)
        left.append(used_mb())
    print(f"{left[0]:.0f} MB stay after a model has closed, for the kernels that CUDA loaded")
    trial.at_most("MB more after two more loads", left[-1] - left[0], MEMORY_GROWTH_MB)


def kernels(trial: Trial) -> None:
    """PyTorch's profiler sees every kernel of the process, those of replayed graphs too."""
    if trial.rehearse:
        print("left out of a rehearsal")
        return
    from torch.profiler import DeviceType, ProfilerActivity, profile

    checkpoint = trial.base_model()
    with closing(_engine(trial, checkpoint)) as engine:
        for sentences in (1024, 1):
            jobs = _jobs(trial, checkpoint, sentences)
            with profile(activities=[ProfilerActivity.CUDA]) as profiler:
                engine.submit(jobs).result()
            events = [one for one in profiler.key_averages() if one.device_type == DeviceType.CUDA]
            if not (total := sum(event.device_time_total for event in events)):
                raise RuntimeError("the profiler saw no kernel")
            print(f"{sentences} at once: {total / 1000:.1f} ms on the GPU")
            events.sort(key=lambda event: -event.device_time_total)
            for event in events[:SLOWEST_KERNELS]:
                print(f"{event.device_time_total / total:7.1%}{event.count:7}  {event.key[:120]}")


def _jobs(trial: Trial, checkpoint: Checkpoint, count: int) -> list[Job]:
    size = checkpoint.config.architecture.source_vocabulary_size
    return forced_jobs(6 if trial.rehearse else count, size, forced.EXACT_BEAM)


def _engine(trial: Trial, checkpoint: Checkpoint) -> Engine:
    """As a server has it, with every lane allocated and captured."""
    if trial.rehearse:
        return checks.fixed_engine(checkpoint, trial.precision, None, [checks.SMALL_LANE])
    os.environ["TSUYAKU_GPU_PREALLOCATE"] = "1"
    return model_from_checkpoint(checkpoint, **trial.placement).engine
