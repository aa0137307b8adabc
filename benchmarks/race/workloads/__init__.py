"""The models and data that the optimizers race on."""
