"""SpiralNet++ as its reference implementation lays it out: (batch, vertex, channel), gather and then multiply."""

import torch
from torch.nn.functional import elu, linear


class PlainSpirals:
    """Runs on the parameters of a `SpiralNet`."""

    def __init__(self, network, levels):
        self.network = network
        self.spirals = [torch.tensor(level.spirals).long() for level in levels]
        self.downs, self.ups = [], []
        for level in levels:
            kept, corners, weights = map(torch.tensor, level[1:])
            self.downs.append((torch.arange(len(kept)), kept.long(), torch.ones(len(kept)), len(kept)))
            rows, places = weights.nonzero().T
            self.ups.append((rows, corners[rows, places].long(), weights[rows, places], len(weights)))

    def encode(self, features):
        for layer, spirals, down in zip(self.network.downs, self.spirals, self.downs, strict=True):
            features = pool(elu(convolve(features, spirals, layer)), *down)
        return linear(features.flatten(1), self.network.to_latent.weight, self.network.to_latent.bias)

    def decode(self, latents):
        features = linear(latents, self.network.from_latent.weight, self.network.from_latent.bias)
        features = features.view(len(latents), self.downs[-1][-1], -1)
        for layer, spirals, up in zip(self.network.ups, self.spirals[::-1], self.ups[::-1], strict=True):
            features = elu(convolve(pool(features, *up), spirals, layer))
        return convolve(features, self.spirals[0], self.network.out)


def convolve(features, spirals, layer):
    gathered = features.index_select(1, spirals.view(-1)).view(len(features), len(spirals), -1)
    return linear(gathered, layer.weight, layer.bias)


def pool(features, rows, columns, values, count):
    terms = features.index_select(1, columns) * values[:, None]
    return features.new_zeros(len(features), count, features.shape[2]).index_add_(1, rows, terms)


def outputs_and_gradients(layers, network, shapes):
    """Of one pass with the paper's loss, through `layers`: `network` itself, or its plain twin."""
    network.zero_grad()
    outputs = layers.decode(layers.encode(shapes))
    (outputs - shapes).abs().mean().backward()
    return [outputs.detach(), *(parameter.grad.clone() for parameter in network.parameters())]


def disagreement(ours, theirs):
    """The worst relative error among pairs of tensors."""
    return max(float((a - b).norm() / b.norm()) for a, b in zip(ours, theirs, strict=True))
