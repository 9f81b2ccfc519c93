"""Assignment of samples to the training, pool, validation, test and calibration splits."""
