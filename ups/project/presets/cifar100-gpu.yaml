# CIFAR-100 with 10,000 labels, from scratch, on a schedule for one GPU.
extends: cifar10-gpu
download: CIFAR100
data: {keep_labels: 10000}
model: {width: 128}
train: {steps: 14000, lr: 0.02, labelled_share: 0.3, reselect_steps: 1000}
select: {tau_p: 0.2, keep: [0.6, 0.95]}
overrides:
  0: {train: {steps: 2000}}
