title: With and without augmentation
preset: cifar10
set: {seeds: [0, 1, 2], data.val_fraction: 0.1}
grid:
  train.augment: [standard, randaugment, none]
