"""From a race's stored runs to the tables and the plot of docs/speed.md."""
