# UCF-101 with 20% of its labels.
# The paper has no code for it: the network and the clips' form are this project's choices.
extends: paper
kind: video
data: {keep_labels: 0.2}
decode: {size: 112, frames: 32}
model: {name: r3d18, frames: 16}
overrides:
  0: {train: {batch_size: 64}}
