"""`listen`: streams recordings through a compiled folder's own C, and says what it detects."""

from pathlib import Path

import numpy as np

from crumbc.compiler.data.sound_clips import find_sounds
from crumbc.compiler.data.sound_files import open_sound
from crumbc.compiler.errors import InputError
from crumbc.compiler.progress import track
from crumbc.sim.folder import load_saved
from crumbc.sim.jobs.evaluation import checking_samples
from crumbc.sim.jobs.options import PathArgument
from crumbc.sim.jobs.simulating import own_c
from crumbc.sim.native.listener import HostListener
from crumbc.sim.quality.bulk import fastest_if_alike
from crumbc.sim.report.results import Event, Hearing

_LONG_SECONDS = 120  # of sound: enough to repay building the fastest kernels


def listen(folder: PathArgument, sound: PathArgument, *, block: int = 256) -> Hearing:
    """`sound` is a file or a folder of them. Each is a stream of its own, fed `block` samples at a time."""
    saved = load_saved(Path(folder))
    if not (audio := saved.integer.audio):
        raise InputError(f"{folder} takes no sound. Compile the model with an [audio] section in its spec.")
    if not 0 < block < 2**31:
        raise InputError(f"a block is a number of samples from 1 up, and cannot be {block}")
    host = HostListener(saved.name, saved.integer, saved.sources)
    if not host.listener.detector_values:
        raise InputError(
            f"the outputs of {folder} are not probabilities, so it has no detector. "
            "Give a threshold in [audio], and compile it again."
        )
    paths, events, samples = find_sounds(Path(sound))[0], [], 0
    between_runs, stand_in = audio.stride * audio.hop, None
    for path in track(paths, "Listening"):
        clip = open_sound(path, audio.rate)
        # Silence follows, until the detector has had as many runs as it needs on the clip's end.
        length = max(len(clip), audio.span) + audio.trigger.runs * between_runs - 1
        samples, clip = samples + len(clip), np.pad(clip, (0, length - len(clip)))
        if not stand_in and samples > _LONG_SECONDS * audio.rate:
            stand_in = fastest_if_alike(own_c(saved), checking_samples(saved.integer, None))
        detected = host.detections(clip, block, stand_in)
        for run in np.flatnonzero(detected >= 0).tolist():
            index, seconds = int(detected[run]), (audio.span + run * between_runs) / audio.rate
            name = saved.class_names[index] if len(saved.class_names) == host.listener.classes else str(index)
            events.append(Event(file=str(path), seconds=seconds, index=index, name=name))
    return Hearing(files=len(paths), seconds=samples / audio.rate, events=tuple(events))
