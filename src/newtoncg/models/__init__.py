"""Plain `nn.Module`s that know nothing of the optimizer."""
