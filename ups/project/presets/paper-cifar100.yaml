# CIFAR-100 with 10,000 labels. The authors' commands balance no selection.
extends: paper
kind: image
download: CIFAR100
data: {keep_labels: 10000}
