"""Under `cujit run`, adds this client's compiles to the run's summary and its recording."""

import os
import sys
import threading
import time
from contextlib import closing, suppress

from cujit._api import Message, enum_word, request_of, v1
from cujit._errors import RequestError, ServiceError
from cujit._local_transport import Line, LocalTransport
from cujit._transport import Exchange, Patience

_ESCAPES = str.maketrans({"\\": r"\\", "\t": r"\t", "\n": r"\n"})


def is_in_a_run() -> bool:
    return bool(os.environ.get("CUJIT_RUN_LOG") or os.environ.get("CUJIT_RECORDER"))


def log_compile(reply: Message, seconds: float) -> None:
    """client/common/run_log.h in cujit's source describes the file."""
    if not (path := os.environ.get("CUJIT_RUN_LOG")) or not reply.steps:
        return
    saved = reply.timings.compile_seconds - seconds
    head = f"{enum_word(reply, 'cache')} {seconds * 1e6:.0f} {saved * 1e6:.0f}"
    times = time.monotonic_ns() // 1000, int(reply.timings.queue_seconds * 1e6)
    process = (
        os.getpid(),
        os.getppid(),
        threading.get_native_id(),
        os.path.basename(sys.executable or ""),
    )
    reasons = [reason for step in reply.steps for reason in step.miss_reasons]
    texts = [text.decode(errors="replace") for text in (reply.name, b"", *reasons)]
    fields = head, *times, *process, enum_word(reply.steps[0], "backend"), *texts
    line = "\t".join(str(one).translate(_ESCAPES) for one in fields) + "\n"
    with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_APPEND), "wb") as log:
        log.write(line.encode(errors="replace"))


def record_compile(request: Message, patience: Patience) -> None:
    """The recorder sees the headers as it passes the request on, which is now a hit."""
    if not (path := os.environ.get("CUJIT_RECORDER")):
        return
    request.compile_with_files.compile.omit_binary = True
    with (
        suppress(RequestError, ServiceError),
        closing(LocalTransport(Line(path), path)) as recorder,
    ):
        recorder.call(Exchange(request), patience)


def tell_the_run(batch: Message, result: Message, patience: Patience) -> None:
    """Both of those, for one VariantResult."""
    log_compile(result.reply, result.reply.timings.total_seconds)
    if result.reply.success:
        request = v1.LocalRequest(compile_with_files={"compile": request_of(batch, result.index)})
        record_compile(request, patience)
