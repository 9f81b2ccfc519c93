# Edit this file, then run `snakemake --cores 8` or `dvc repro`: only what a change affects reruns.
#
# Each seed is a whole run, and data/final comes from the first.
# Generation 0 trains on the labels alone, and each later one on its predecessor's selection too.
# A key in a generation's braces replaces, for that generation, the one in the section of that name.
seeds: [0, 1, 2]
generations:
  - {id: 0, after: start, train: {steps: 100, lr: 0.15}, infer: {}, select: {}}
  - {id: 1, after: gen0, train: {}, infer: {}, select: {}}
  - {id: 2, after: gen1, train: {}, infer: {}, select: {}}
  - {id: 3, after: gen2, train: {}, infer: {}, select: {}}

# The location of the samples and their labels, and the sizes of the splits.
data:
  path: data/digits.builtin   # a directory or an archive
  labels: data/labels         # a label file or directory
  task: auto                  # labels for each sample
  id_column: null             # null: detected in the table
  label_columns: null         # one column, or one for each class
  split_column: null          # null: a column called split, if any
  group_column: null          # null: a column called group, if any
  tag_separator: null         # between a cell's tags
  confirmed_classes: null     # doubtful directory or cell names that are classes; * is a wildcard
  unlabelled_names: null      # directory or cell names that mean no label; * is a wildcard
  keep_labels: 30             # benchmarks: keep this count or fraction of labels and hide the rest
  val_fraction: 0.2           # held out when no validation data is given and labels suffice
  test_fraction: 0.0          # held out when no test data is given
  calibration_fraction: 0.3   # reserved for deliver.target_precision, if that is set

# The format in which each sample is stored in pixels.npy.
decode:
  size: 8                     # side of the stored square, in pixels
  channels: 1                 # 1 for grey, 3 for colour
  frames: 8                   # video: frames stored, evenly spaced in time
  intensity_range: null       # above 8 bits: [black, white]; null: fitted to the data
  bands: null                 # TIFF: indices of 1 or 3 bands or pages; null: all are combined

# The network.
model:
  name: fast                  # fast, fast-deep, cnn13, wrn28-2, shake-shake, r3d18, linear, a timm name or directory, or module:Class
  pretrained: true            # timm models: start from the published weights
  frozen: true                # pretrained models: train only a head on their features
  extra_backbones: []         # frozen: further timm models, whose features join those of name
  layers: []                  # frozen: relative depths of intermediate layers to pool as features too
  prompt: 'a photo of a {}'   # frozen ViT-B-16-SigLIP2: describes the class named {}; null: ignore the names
  int8: true                  # frozen transformers and cnn13: 8-bit inference on an x86 CPU
  input_size: null            # timm models: null is decode.size, but at least 98
  frames: null                # video: frames that the network sees; null: all of decode.frames
  width: 16                   # fast, fast-deep: channels of the first block
  dropout: 0.2                # in training and in the passes
  noise: dropout              # what is dropped in feature maps: dropout, spatial or dropblock

# How each generation's new network is trained.
train:
  steps: 200                  # null: only epochs limits the training
  epochs: 400.0               # upper limit, which can end training before steps
  batch_size: 64
  optimizer: auto             # auto: muon for built-in networks, otherwise adamw; sgd is the paper's
  lr: 0.1                     # null: a default for the optimizer and model
  label_smoothing: 0.1
  labelled_share: 0.15        # minimum fraction of a batch with true labels
  negative_share: 0.03        # maximum fraction of a batch with only negatives
  negative_weight: 0.05       # single-label: of the negatives' loss
  class_balance: 0.5          # 0 learns the class frequencies, 1 ignores them
  augment: standard           # standard: the five settings below; randaugment and strong add RandAugment
  flip: false                 # mirror images; disable for text, digits or laterality
  shift: 0.125                # maximum shift, as a fraction of the side
  warp: 0.4                   # strength of rotation, shear and zoom
  colour: 0.25                # strength of colour jitter
  cutout: 0.2                 # maximum side of the erased square
  shrink: 0.8                 # fast, fast-deep: fraction of the steps at reduced resolution
  mixup: 0.0                  # MixUp's alpha; 0 disables it
  cutmix: 0.0                 # probability that another sample fills the erased square
  reselect_steps: 0           # select again at this interval within a generation; 0 disables it
  lora_rank: 0                # pretrained models: train LoRA adapters; 0 disables them
  cuda_graph: true            # CUDA: replay the step as a graph; false: run eagerly
  compile: null               # CUDA: use torch.compile; null: if the run is long enough to repay it

# How a trained network scores every sample.
infer:
  passes: 10
  dropout: true               # false: the passes differ only by their views
  views: 3                    # mirrored and shifted copies among the passes
  temperature: 1.0            # softens the means that select negatives
  neighbours: 10              # nearest samples stored for selection

# Which labels the next generation trains on. None of these needs new inference.
select:
  tau_p: 0.4                  # a positive's mean is at least this
  kappa_p: 0.25               # and its deviation is below this
  tau_n: 0.05                 # a negative's mean is below this
  kappa_n: 0.05               # and its deviation is below this
  max_negatives: 32           # for each sample; 0: no negative learning
  balance: shares             # shares: as in the pool; equal: the paper's; none
  shares: null                # each class's share of the pool; null: estimated
  keep: [0.7, 0.9, 0.97]      # shares: most kept of each class, by generation; the last value repeats
  neighbour_weight: 0.7       # of the nearest samples' means, against a sample's own
  drop_foreign: true          # leave out samples that are like no class

# Which labels are accepted, and how many samples are proposed for labelling.
deliver:
  estimated_precision: 0.95   # accept as many labels of each class as this estimate allows
  target_precision: null      # instead, guarantee this precision with calibration labels
  risk: 0.05                  # probability that target_precision is not reached
  label_next: 100             # rows of label_next.csv

# How jobs run. Changing these makes nothing stale.
execution:
  device: auto                # auto: CUDA when present
  threads: 1                  # for each job; null: all it is granted
  shards: 1                   # Snakemake jobs that share features or inference
  checkpoint_seconds: 120.0   # between training checkpoints
