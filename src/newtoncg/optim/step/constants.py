"""Every tuned number of a `NewtonCG` step. One set serves all models and losses."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    # The metric

    momentum: float = 0.9
    """The decay of the gradient's mean, unless a cyclic scheduler changes it."""
    gradient_spread: float = 3.0
    """A gradient counts as at most this many times longer or shorter than the usual one."""
    head_share: float = 0.01
    """What a regression's head counts for in that length, before it is scaled to its targets.
    The body learns sooner when its own gradient sets the length."""
    moment_decay: float = 0.97
    """Of the gradient's mean square: short enough to follow a basis that keeps turning."""
    table_decay: float = 0.999
    """The same for a table, whose rare rows would otherwise be forgotten between two reads."""
    factor_decay: float = 0.95
    """Of the Kronecker factors, at each of their updates."""
    factor_gap: int = 2
    """Steps between those updates, after the unsettled ones. It doubles as `refresh_gap` does."""
    first_refreshes: tuple[int, ...] = (1, 2, 4, 7, 10, 15, 30)
    """The steps of the first bases. Most of a short run's progress comes early."""
    refresh_gap: int = 20
    """Steps between later bases. Factors settle, so it doubles after 6 gaps and after 50."""
    sides: tuple[int, ...] = (512, 256, 128)
    """The longest side that gets a basis is the first of these that is affordable, or the last."""
    basis_share: float = 0.7
    """What is affordable: this share of a pass's multiplications, or a quarter of its time."""
    floor: float = 1e-5
    """M's least entry, as a share of the gradient's typical one, lest rounding be blown up."""
    tie_break: float = 1e-3
    """A slope on a factor's diagonal, so that rounding does not choose among equal eigenvalues."""

    # Each tensor's share of a step

    level: float = 0.3
    """The root mean square of a rotated matrix's direction. Evening these out saves steps."""
    small_weight: float = 0.02
    """Weights of this size, a transformer's first, set the pace. Smaller ones count as it."""

    # The step's size

    body_change: float = 0.3
    """How far a step of the body moves each row's loss, in nats."""
    nat: float = 2.0
    """In a loss that has no unit, this many times the mean term count as one nat."""
    head_change: float = 0.1
    """How far the last linear layer moves the terms: in log-odds, or else by their mean. More
    makes it overconfident, and stiffens the body."""
    feature_change: float = 0.21
    """The most that the last layer's inputs move. A new head hides that from the predictions."""
    small_batch: int = 256
    """A batch of more rows is less noisy: `feature_change` grows like its root, the room."""
    largest_room: float = 2.0
    """Past this, curvature sets the limit and noise does not."""
    longest: float = 0.03
    """The body's largest size, and a matrix's with its pace. Saturated units respond ever less,
    so without it weights and steps would grow together."""
    longest_table: float = 0.01
    """The same for a table, before its pace. At this, a row moves by about half of its own size."""
    longest_head: float = 0.05
    """The largest size of a head that gives logits, if a body learns beneath it."""
    first_trial: float = 3e-4
    """The size that is tried before anything is known."""
    first_probe_gap: int = 2
    """Sensitivity changes fastest at first, so the gaps between probes start here and double."""
    probe_gap: int = 25
    """They pause at this, where a probe's two forward passes cost 3% to 8%."""
    probe_gap_share: float = 0.25
    """Sensitivity drifts ever more slowly, so later gaps are this share of the steps so far."""
    longest_probe_gap: int = 100
    unsettled_steps: int = 10
    """For this long, factors take every gradient, and a probe replaces the last one outright."""
    outlier: float = 1e3
    """A term of the loss this many times the median is a broken row, and sizes no step."""
    fading_steps: int = 1000
    """Both changes fade like 1 / √(1 + steps / this). Or weights grow, and steps grow with them."""
    least_fading: float = 0.3
    """They stop there, so that a long run still learns."""
    annealing_steps: int = 100
    """With no scheduler, steps also shrink like 1 / √(1 + steps / this), to average noise out."""
    least_annealing: float = 0.3
    """With the fading, that ends at about a tenth of the first steps, as schedules often do."""

    # A pretrained model

    trained_concentration: float = 1.2
    """Random matrices measure 1, and those of pretrained transformers about 1.5."""
    far_nats: float = 3.0
    """The body's changes shrink with the root of a loss below this."""
    least_caution: float = 0.3
    """They stop at this share, about where AdamW's usual rates for fine-tuning lie."""

    # The solve

    iterations: int = 6
    """CG iterations on a long recurrence. More did not repay their cost."""
    speedup_to_start: float = 80
    """Products are bound by memory. A solve repays them from this many tokens an example."""
    speedup_to_go_on: float = 48
    """Lower, so that batches of mixed lengths do not switch to and fro."""
    toy_iterations: int = 3
    toy_jacobian: int = 2**17
    """Up to this many examples times weights, a closure's solve costs next to nothing."""
    solved_momentum: float = 0.8
    """Less than without a solve, which already removes the directions that oscillate."""
    solved_divergence: float = 0.004
    """Less too, as a solved step spends none of it on those directions."""
    toy_divergence: float = 0.04
    """A model that solves only because it is tiny has no long recurrence to upset."""
    example_share: float = 0.2
    """The most of the usual curvature that one example counts for. An RNN's can turn chaotic."""
    own_curvature_share: float = 0.25
    """A solve avoids its own batch's curvature, so that only sets a bound, at this share."""
    largest_change: float = 0.1
    """The most of its size that a solve moves a tensor by: G is blind to saturated units."""


CONSTANTS = Constants()
