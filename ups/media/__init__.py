"""Decoding of images, clips and archives into the rows of pixels.npy."""
