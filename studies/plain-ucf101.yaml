title: Plain pseudo-labelling on UCF-101
preset: ucf101
set: {seeds: [0, 1, 2], data.val_fraction: 0.1}
variants:
  UPS: {}
  plain pseudo-labelling:  # one pass labels every clip
    infer.passes: 1
    infer.dropout: false
    infer.views: 1
    select.tau_p: 0
    select.max_negatives: 0
    select.balance: none
    select.neighbour_weight: 0
    select.drop_foreign: false
