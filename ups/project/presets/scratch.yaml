# A small network trained from random weights. `ups init` fits its size and channels to the data.
generations: 4
train: {steps: 4500, mixup: 0.5}  # MixUp keeps a network from learning the wrong labels by heart
overrides:
  0: {train: {steps: 1200, lr: 0.1}}
  1: {train: {steps: 1500}}
  2: {train: {steps: 2500}}
