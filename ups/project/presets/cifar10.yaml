# CIFAR-10 with 4,000 labels, from scratch, on a schedule for a CPU.
extends: scratch
kind: image
download: CIFAR10
data: {keep_labels: 4000, val_fraction: 0}
train: {steps: 8000, lr: 0.03, labelled_share: 0.4, mixup: 0}
infer: {views: 4}
overrides:
  0: {train: {steps: 1400, warp: 0.15, colour: 0.35, cutout: 0.6}}
  1: {train: {steps: 2500}}
  2: {train: {steps: 5000}}
  4: {train: {steps: 20000, labelled_share: 0.3, warp: 0.2, colour: 0.4, cutout: 0.6}}  # if added
