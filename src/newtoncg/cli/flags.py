"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from newtoncg.data.options import ReadOptions

Switch = Annotated[bool, Parameter(negative=())]
JsonFlag = Annotated[Switch, Parameter(help="Print the result as JSON.")]
ResumeFlag = Annotated[Switch, Parameter(help="Go on from the runs in --out, as is the default.")]
AfreshFlag = Annotated[Switch, Parameter(help="Discard the results in --out.")]
DeviceFlag = Annotated[str, Parameter(help="cpu, mps, cuda or cuda:N. auto prefers CUDA.")]
TargetFlag = Annotated[Path | None, Parameter(help="A file that translates DATA line by line.")]
ReadFlags = Annotated[
    ReadOptions, Parameter(name="*", group="Reading the file", parse="^(?!trained_on|whole_lists)")
]
