title: Class balance
preset: cifar10
set: {seeds: [0, 1, 2], data.val_fraction: 0.1}
grid:
  select.balance: [shares, equal, none]
