title: Sources of uncertainty
preset: cifar10
set: {seeds: [0, 1, 2], data.val_fraction: 0.1}
variants:
  dropout and views: {}
  dropout: {model.noise: dropout, infer.views: 1}
  SpatialDropout: {model.noise: spatial, infer.views: 1}
  DropBlock: {model.noise: dropblock, infer.views: 1}
  input augmentation: {infer.dropout: false, infer.views: 10}
