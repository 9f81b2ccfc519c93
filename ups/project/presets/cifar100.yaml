# CIFAR-100 with 10,000 labels, from scratch, on a schedule for a CPU.
extends: cifar10
download: CIFAR100
data: {keep_labels: 10000}
