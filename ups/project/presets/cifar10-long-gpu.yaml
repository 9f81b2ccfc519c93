# A wider network and twice the steps.
extends: cifar10-gpu
model: {width: 96}
train: {steps: 50000, lr: null, cutout: 0.6, mixup: 0.2, cutmix: 0.4, reselect_steps: 1000}
