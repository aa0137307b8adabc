"""The stored runs of `newtoncg study`, as a page of the manual."""
