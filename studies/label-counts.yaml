title: Label counts
preset: cifar10
set: {seeds: [0, 1, 2], data.val_fraction: 0.2}
grid:
  data.keep_labels: [250, 500, 1000, 4000]
