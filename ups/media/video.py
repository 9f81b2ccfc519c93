"""Reading of evenly spaced frames from a clip. An unreadable clip raises ValueError."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from ups.media.limits import check_pixel_count
from ups.media.raster import Raster

# A playlist with a clip's extension would otherwise make FFmpeg open the files that it lists.
CONTAINER_OPTIONS = {"format_whitelist": "avi,mov,matroska,mpeg,mpegts,flv,asf"}
# The EXIF orientation for (axes are swapped, displayed x is reversed, displayed y is reversed).
ORIENTATION_BY_TRANSFORM = {
    (False, False, False): 1,
    (False, True, False): 2,
    (False, True, True): 3,
    (False, False, True): 4,
    (True, False, False): 5,
    (True, True, False): 6,
    (True, True, True): 7,
    (True, False, True): 8,
}


@contextmanager
def open_video(file: IO[bytes]) -> Iterator[Any]:
    """Open the first video stream of a clip."""
    import av

    file.seek(0)
    try:
        with av.open(file, "r", options=CONTAINER_OPTIONS) as container:
            if not container.streams.video:
                raise ValueError("no video stream")
            stream = container.streams.video[0]
            check_pixel_count(stream.codec_context.width, stream.codec_context.height)
            stream.codec_context.thread_count = 1  # clips are decoded in parallel instead
            yield stream
    except av.FFmpegError as error:
        raise ValueError(f"not a readable clip: {error.strerror}") from None


def iter_frames(file: IO[bytes], frame_count: int) -> Iterator[Raster]:
    """Yield `frame_count` frames, evenly spaced in time. A short clip repeats its frames."""
    # Headers misstate durations and frame rates. Packets do not, and are cheap to read.
    with open_video(file) as stream:
        timestamps = [
            packet.dts if packet.pts is None else packet.pts
            for packet in stream.container.demux(stream)
            if packet.size and not packet.is_discard
        ]
    start_times = np.arange(len(timestamps)) if None in timestamps else np.sort(timestamps)
    repeat_counts = Counter(sample_frame_indices(start_times, frame_count))
    with open_video(file) as stream:
        frame = None
        for index, frame in enumerate(stream.container.decode(stream)):
            if index in repeat_counts:
                yield from [_convert_frame(frame)] * repeat_counts.pop(index)
            if not repeat_counts:
                return
        if frame is None:
            raise ValueError("no frames")
        yield from [_convert_frame(frame)] * repeat_counts.total()


def sample_frame_indices(start_times: np.ndarray, frame_count: int) -> list[int]:
    """Return the index of the frame shown at the middle of each of `frame_count` equal spans."""
    if len(start_times) < 2:
        return [0] * frame_count
    duration = start_times[-1] - start_times[0] + np.median(np.diff(start_times))
    sample_times = start_times[0] + (np.arange(frame_count) + 0.5) * duration / frame_count
    return (np.searchsorted(start_times, sample_times, "right") - 1).tolist()


def _convert_frame(frame: Any) -> Raster:
    """Wrap a frame with the rotation and mirroring of its display matrix."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    if side_data is None:
        return Raster(frame.to_image())
    # A stored point (x, y) is displayed at (x, y) @ matrix.
    matrix = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2].tolist()
    is_swapped = abs(matrix[0][1]) > abs(matrix[0][0])
    transform = (is_swapped, matrix[is_swapped][0] < 0, matrix[not is_swapped][1] < 0)
    return Raster(frame.to_image(), ORIENTATION_BY_TRANSFORM[transform])
