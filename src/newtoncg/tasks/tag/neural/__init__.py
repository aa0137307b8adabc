"""The taggers that are trained in minibatches."""
