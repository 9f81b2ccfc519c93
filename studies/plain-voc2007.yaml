title: Plain pseudo-labelling on VOC2007
preset: voc2007
set: {seeds: [0, 1, 2], data.val_fraction: 0.1}
variants:
  UPS: {}
  plain pseudo-labelling:  # one pass decides every tag
    infer.passes: 1
    infer.dropout: false
    infer.views: 1
    select.tau_p: 0.5
    select.tau_n: 0.5
    select.balance: none
    select.neighbour_weight: 0
    select.drop_foreign: false
