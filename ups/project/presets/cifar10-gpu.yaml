# CIFAR-10 with 4,000 labels, from scratch, on a schedule for one GPU.
extends: gpu
kind: image
download: CIFAR10
data: {keep_labels: 4000, val_fraction: 0}
train:
  steps: 25000
  epochs: 1000
  batch_size: 512
  lr: 0.015
  cutout: 0.9
  mixup: 0.5
  cutmix: 0.8
  reselect_steps: 750
overrides:
  0: {train: {lr: null, cutout: 0.6, mixup: 0.2, cutmix: 0.4}}
