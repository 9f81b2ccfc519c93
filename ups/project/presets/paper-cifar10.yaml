# CIFAR-10 with 4,000 labels. The authors' commands balance the first six selections.
# With fewer labels, add --set generations.0.train.batch_size=64.
extends: paper
kind: image
download: CIFAR10
data: {keep_labels: 4000}
overrides:
  0-5: {select: {balance: equal}}
