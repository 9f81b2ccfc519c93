# A deeper network trained from scratch on a GPU. `ups init` fits its size and channels to the data.
# Generation 1 selects again as it trains, and `select.keep` rises from the first value to the last.
generations: 2
model: {name: fast-deep, width: 64}
train:
  steps: 20000
  epochs: 600
  batch_size: 256
  label_smoothing: 0.1
  labelled_share: 0.2
  negative_share: 0
  augment: strong
  colour: 0
  cutout: 0.6
  shrink: 0
  mixup: 0.2
  cutmix: 0.4
  reselect_steps: 100
infer: {views: 10, neighbours: 20}
select: {keep: [0.7, 1.0], neighbour_weight: 0.5}
overrides:
  0: {train: {steps: 1200}}
