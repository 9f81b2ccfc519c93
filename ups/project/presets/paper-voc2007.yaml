# Pascal VOC2007 with 10% of its labels. The paper balances the first ten selections.
# It has no code for VOC: the network, the size and tau_p are this project's choices.
extends: paper
kind: image
data: {keep_labels: 0.1}
decode: {size: 224}
model: {name: resnet50.a1_in1k, frozen: false}
select: {tau_p: 0.5}
overrides:
  0: {train: {batch_size: 64}}
  0-9: {select: {balance: equal}}
