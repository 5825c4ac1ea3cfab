"""The SpiralNet++ mesh autoencoder (Gong et al. 2019). Reading a model's latents needs no torch."""
