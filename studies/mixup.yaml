title: MixUp
preset: cifar10
set: {seeds: [0, 1, 2], data.val_fraction: 0.1}
grid:
  train.mixup: [0, 0.2, 1]
