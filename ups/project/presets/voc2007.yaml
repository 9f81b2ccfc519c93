# Pascal VOC2007 with 10% of its labels, on frozen features.
extends: frozen
kind: image
data: {keep_labels: 0.1}
decode: {size: 168}
