# The paper's recipe and its literal selection rule, as in the authors' code.
generations: 20
data: {val_fraction: 0}
model: {name: cnn13, dropout: 0.3}
train:
  steps: null
  epochs: 1024
  optimizer: sgd
  lr: 0.03
  label_smoothing: 0
  labelled_share: 0
  negative_share: 0.5
  negative_weight: 1
  class_balance: 0
  augment: randaugment
  warp: 0
  colour: 0.4
infer: {views: 1, temperature: 2.0}
select:
  tau_p: 0.7
  kappa_p: 0.05
  kappa_n: 0.005
  max_negatives: 100
  balance: none
  neighbour_weight: 0
  drop_foreign: false
