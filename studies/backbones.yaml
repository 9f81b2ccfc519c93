title: Backbones
preset: cifar10
set: {seeds: [0, 1, 2], data.val_fraction: 0.1}
grid:
  model.name: [fast, cnn13, wrn28-2, shake-shake]
