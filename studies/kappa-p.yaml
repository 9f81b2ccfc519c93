title: The uncertainty threshold for positives
preset: cifar10
set: {seeds: [0, 1, 2], data.val_fraction: 0.1}
grid:
  select.kappa_p: [0.01, 0.025, 0.05, 0.1, 0.25, 1]
