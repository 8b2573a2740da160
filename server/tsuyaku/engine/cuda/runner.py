"""Runs the CUDA graphs: fixed buffers, a few batch sizes, and one replay a step."""

from collections.abc import Iterator, Sequence

import numpy as np

from tsuyaku.engine.cuda.buffers import BufferPlace, LaneBuffers, smallest_bucket
from tsuyaku.engine.cuda.capture_lock import calling_cuda, capturing
from tsuyaku.engine.jobs import WANTED_TOKENS, Integers
from tsuyaku.engine.runner import Beams, Candidates, Lane
from tsuyaku.engine.runtime import Sessions
from tsuyaku.errors import DeviceError
from tsuyaku_export.checkpoint import SPARE_CANDIDATES
from tsuyaku_export.cuda_fields import DECODER_FIELDS, ENCODER_FIELDS

# A lane's buffers grow through these numbers of slots, and then to all. There are few steps,
# because each captures its graphs anew.
GROWTH_STEPS = (1, 16)


class FixedRunner:
    """Each sentence keeps one slot of the buffers from its first step to its last."""

    def __init__(
        self, sessions: Sessions, lane: Lane, place: BufferPlace, graph_ids: Iterator[int]
    ) -> None:
        """Allocates nothing until `reserve` or `admit`."""
        self._sessions, self._lane, self._graph_ids = sessions, lane, graph_ids
        self._buffers = LaneBuffers(lane, place)
        self._slots = np.zeros(0, np.int64)  # of each sentence
        self._source_lengths = np.ones(lane.slots, np.int64)  # of each slot

    def reserve(self, sentences: int) -> None:
        """Makes room for that many sentences at once. Those that are running are kept."""
        buffers = self._buffers
        if sentences <= buffers.slots:
            return
        slots = min(step for step in (*GROWTH_STEPS, self._lane.slots) if step >= sentences)
        try:
            with calling_cuda():
                running = buffers.download() if len(self._slots) else None
                buffers.free()  # first, so that the old and the new never add up
                buffers.allocate(self._sessions, slots, self._graph_ids)
            self._capture()
            if running:
                with calling_cuda():
                    buffers.restore(running)
        except Exception as error:
            with calling_cuda():
                buffers.free()
            reason = " ".join(str(error).split())
            raise DeviceError(
                "the GPU could not take the model's caches; if its memory ran out, "
                f"lower TSUYAKU_GPU_MEMORY_MB ({reason})"
            ) from None  # the traceback would keep the buffers allocated

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        self.reserve(len(self._slots) + len(sources))
        free = np.ones(self._buffers.slots, bool)
        free[self._slots] = False
        slots = np.flatnonzero(free)[: len(sources)]  # the lowest, to keep the bucket small
        self._source_lengths[slots] = [len(source) for source in sources]
        self._slots = np.concatenate([self._slots, slots])
        group = self._buffers.encoders[-1].size
        for start in range(0, len(sources), group):
            part = slice(start, start + group)
            bucket = smallest_bucket(self._buffers.encoders, len(sources[part]))
            fields = self._encoder_fields(bucket.size, sources[part], slots[part])
            with calling_cuda():
                bucket.run(fields)

    def step(self, beams: Beams) -> Candidates:
        bucket = smallest_bucket(self._buffers.decoders, self._slots.max() + 1)
        fields = self._decoder_fields(bucket.size, beams)
        used = np.s_[self._slots, : beams.live.shape[1]]
        with calling_cuda():
            bucket.run(fields)
            results = bucket.buffers["results"].numpy()[used]
            attention = bucket.buffers["attention"].numpy()[used] if beams.attention else None
            overflowed = np.flatnonzero(np.isnan(results).any(axis=(1, 2))).tolist()
            for sentence in overflowed:
                results[sentence] = 0
                # Attention multiplies what it masks by 0, so a NaN would reach the next sentence.
                self._buffers.clear(int(self._slots[sentence]))
        count = self._lane.beam_size + SPARE_CANDIDATES
        return Candidates(
            results[:, :, : beams.candidate_count].astype(np.int64),
            results[:, :, count : count + beams.candidate_count],
            results[:, :, 2 * count : 2 * count + beams.wanted_tokens.shape[2]],
            attention,
            overflowed,
        )

    def keep(self, sentences: Integers) -> None:
        self._slots = self._slots[sentences]

    def reset(self) -> None:
        self._slots = self._slots[:0]
        with calling_cuda():
            self._buffers.restore({})

    def trim(self) -> None:
        """Keeps its buffers, which its captured graphs refer to."""

    def close(self) -> None:
        """The last runner of a pair of sessions frees their weights too."""
        with calling_cuda():
            self._buffers.free()
            del self._sessions

    def _capture(self) -> None:
        """The largest graphs go first, so that the others reuse their scratch memory."""
        for bucket in reversed(self._buffers.encoders):
            with capturing():
                bucket.run(self._encoder_fields(bucket.size, [], self._slots[:0]))
        for bucket in reversed(self._buffers.decoders):
            with capturing():
                bucket.run(self._decoder_fields(bucket.size, None))

    def _encoder_fields(
        self, size: int, sources: Sequence[Sequence[int]], slots: Integers
    ) -> Integers:
        fields = np.zeros((size, self._lane.source_tokens, len(ENCODER_FIELDS)), np.int64)
        token, slot, source_length = fields.transpose(2, 0, 1)
        slot[:], source_length[:] = self._buffers.slots, 1  # idle rows write to the spare slot
        slot[: len(slots)] = slots[:, None]
        source_length[: len(slots)] = self._source_lengths[slots, None]
        for row, source in enumerate(sources):
            token[row, : len(source)] = source
        return fields

    def _decoder_fields(self, size: int, beams: Beams | None) -> Integers:
        """An idle slot is at position 0, where each beam sees only its own column."""
        slots, beam_size = self._slots, self._lane.beam_size
        fields = np.zeros((size, beam_size, sum(DECODER_FIELDS.values())), np.int64)
        single_fields = fields.transpose(2, 0, 1)[:-WANTED_TOKENS]
        token, position, parent, column, cache_length, source_length = single_fields
        if beams:
            used = np.s_[slots, : beams.live.shape[1]]
            token[used] = beams.tokens
            parent[used] = slots[:, None] * beam_size + beams.parents
            position[slots] = beams.positions[:, None]
            if beams.wanted_tokens.shape[2]:
                fields[:, :, -WANTED_TOKENS:][used] = beams.wanted_tokens
        column[:] = position * beam_size + np.arange(beam_size)
        cache_length[:] = column[:, -1:] + 1
        source_length[:] = self._source_lengths[:size, None]
        return fields
