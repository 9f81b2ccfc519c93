# UCF-101 with 20% of its labels, on frozen features pooled over what moves.
extends: frozen
kind: video
data: {keep_labels: 0.2}
decode: {size: 168, frames: 4}
