# The handwritten digits in scikit-learn, with 30 labels.
kind: image
seeds: [0, 1, 2]
data: {keep_labels: 30}
decode: {size: 8, channels: 1}
model: {width: 16, dropout: 0.2}
train:
  steps: 200
  batch_size: 64
  lr: 0.1
  label_smoothing: 0.1
  labelled_share: 0.15
  flip: false
  warp: 0.4
  cutout: 0.2
infer: {views: 3}
select: {keep: [0.7, 0.9, 0.97], neighbour_weight: 0.7}
execution: {threads: 1}  # the seeds run side by side
overrides:
  0: {train: {steps: 100, lr: 0.15}}
