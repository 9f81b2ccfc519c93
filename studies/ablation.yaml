title: Ablation
preset: cifar10
set: {seeds: [0, 1, 2], data.val_fraction: 0.1}
variants:
  UPS: {}
  the paper's rule:
    select.tau_p: 0.7
    select.kappa_p: 0.05
    select.tau_n: 0.05
    select.kappa_n: 0.005
    select.balance: equal
    select.neighbour_weight: 0
    select.drop_foreign: false
  no negative learning: {select.max_negatives: 0}
  no uncertainty gates: {select.kappa_p: 1, select.kappa_n: 1}
  confidence only: {infer.passes: 1, infer.dropout: false, infer.views: 1}
  no selection:
    select.tau_p: 0
    select.kappa_p: 1
    select.max_negatives: 0
    select.balance: none
    select.neighbour_weight: 0
    select.drop_foreign: false
