"""How a translator may be asked to search."""

from newtoncg.tasks.options import Option

HYPOTHESES = 256  # Decoded at once, whatever the beam. No vocabulary is smaller.
_HELP = "How many translations the search follows at once, up to 256; 1 is greedy."
BEAM = Option("beam", int, 5, _HELP, least=1, most=HYPOTHESES)
