"""Tracking through a batch's outcomes, which come in order."""

import os
from collections.abc import Iterable, Iterator

from haarvest._batch.job import Clip, Job, Outcome
from haarvest._batch.sources.inputs import Input
from haarvest._tracking.tracker import Tracker

_STALE_SECONDS = 10  # After a stream was away this long, what stands in an object's place is another object.


def tracked(job: Job, outcomes: Iterable[tuple[Input, Outcome]]) -> Iterator[tuple[Input, Outcome]]:
    """Keep only the boxes of confirmed tracks, and tell each outcome its clip.

    A clip is a video, a file of pages, a run of one folder's pictures, or a run of pictures in memory. Each has
    tracks of its own, numbered from 1.
    """
    tracker, clip, last_time = Tracker(), Clip(0, ""), 0.0
    for item, outcome in outcomes:
        result = outcome.result
        if not result.error:
            folder = os.path.dirname(item.source) or "." if isinstance(item.source, str) else ""
            name, time = folder if result.frame is None else str(item.source), result.time or 0.0
            if not clip.number or name != clip.name or result.frame == 0:
                tracker, clip = Tracker(threshold=job.thresholds), Clip(clip.number + 1, name)
            elif item.is_live and time - last_time > _STALE_SECONDS:
                tracker._forget()
            last_time = time
        found = (Tracker() if result.error else tracker).update(result.detections)
        yield item, outcome._replace(result=result._replace(detections=found), clip=clip)
