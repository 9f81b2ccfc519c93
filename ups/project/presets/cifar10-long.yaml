# CIFAR-10 with 4,000 labels on a CPU: a deeper network, which selects again as it trains.
kind: image
download: CIFAR10
generations: 2
data: {keep_labels: 4000, val_fraction: 0}
model: {name: fast-deep}
train:
  steps: 10000
  batch_size: 256
  lr: 0.025
  label_smoothing: 0.1
  labelled_share: 0.2
  negative_share: 0
  warp: 0.2
  colour: 0.4
  cutout: 0.6
  cutmix: 0.4
  reselect_steps: 500
infer: {views: 4, neighbours: 20}
select: {keep: [0.7, 1.0], neighbour_weight: 0.5}
overrides:
  0: {train: {steps: 700, lr: 0.1}}
