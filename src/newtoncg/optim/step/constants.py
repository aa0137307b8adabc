"""The tuned numbers of the step and the solve. `docs/method.md` has their formulas."""

# The direction
MOMENTUM = 0.9  # unless a cyclic scheduler changes it
MEMORY = 1.5, 20  # Until then, the momentum remembers 1.5 + steps / 20 gradients.
SQUARE_DECAY = 0.97  # of the mean square and the factors: short, since the bases keep turning
EMBEDDING_DECAY = 0.999  # the same for an embedding, whose rare rows would be forgotten
SPIKE = 3.0  # A gradient counts as at most this many times longer or shorter than the usual one.
BLOCK = 256  # the most inputs that share a basis, which sets the cost for each weight
REFRESH = 20  # steps between two eigendecompositions; new matrices also warm up this long

# The step size
MATRIX_STEP = 0.06  # a step's root mean square, times √inputs, for weights of size 1
FROZEN_INPUT_STEP = 0.02  # the same on frozen or pretrained features, for features of size 1
EMBEDDING_STEP = 0.14  # Adam's rate for an embedding of size 1
TIED_STEP = 2.5  # the same, times its width, for one that is also the head
VECTOR_STEP = 0.1  # Adam's rate for a gain or bias, times the root of its length
SMALL_WEIGHT = 0.02  # a transformer's first weights; smaller ones count as this size
PRETRAINED_SHARE = 0.1  # of a new tensor's step; the slow start begins at this share too
UNDER_NEW_HEAD = 3.0  # the factor at which it ends if the head is new; otherwise 1
SLOW_START = 5.0  # how fast it ends, for each unit of cosine between gradient and momentum
ADAPTATION = 0.25  # the same for a head, which may leave its size either way
USUAL_COSINES = -0.02, 0.2  # Between these, it returns to that size.
CONVERGED = 300.0  # Once the gradient has fallen this far from its peak, steps shrink with it.
ANNEALING = 100  # With no scheduler, steps shrink like 1 / √(1 + steps / this).

# The solve
LONG = 80  # the time steps from which a solve repays its cost
DIVERGENCE = 0.004  # ½ dᵀG d of a solved step, as a share of the loss
SOLVED_RANGE = 0.4, 4.0  # its least and greatest length, in ordinary steps
