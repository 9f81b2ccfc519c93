# A head on the features of a pretrained backbone. `ups init` fits the size to the data.
model: {name: vit_base_patch14_reg4_dinov2.lvd142m, layers: [0.5, 0.75, 1.0], dropout: 0.1}
train: {labelled_share: 0.2}
select: {kappa_p: 0.1, keep: [0.7, 0.85, 0.95], neighbour_weight: 0}
