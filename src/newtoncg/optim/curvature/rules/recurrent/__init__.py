"""The stock recurrent layers, written out so that their gates can be differentiated."""
