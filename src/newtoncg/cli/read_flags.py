"""The flags that every command which reads a file shares."""

from typing import Annotated

from cyclopts import Parameter

from newtoncg.data.options import ReadOptions

ReadFlags = Annotated[
    ReadOptions, Parameter(name="*", group="Reading the file", parse="^(?!trained_on|whole_lists)")
]
