"""Compiles GPU code through the cujit daemon, once for every process on a node."""

from cujit._async_client import AsyncClient
from cujit._client import Client
from cujit._errors import CompileError, Error, NotFoundError, RequestError, ServiceError
from cujit._inputs import Format, Input
from cujit._lease import Lease, Outcome
from cujit._options import Options
from cujit._reports import Capabilities, Component, Driver, Gpu, LibraryFile, LinkVerdict, Toolkit
from cujit._results import Artifact, Result

__version__ = "0.1.0"

__all__ = [
    "Artifact",
    "AsyncClient",
    "Capabilities",
    "Client",
    "CompileError",
    "Component",
    "Driver",
    "Error",
    "Format",
    "Gpu",
    "Input",
    "Lease",
    "LibraryFile",
    "LinkVerdict",
    "NotFoundError",
    "Options",
    "Outcome",
    "RequestError",
    "Result",
    "ServiceError",
    "Toolkit",
]

# Tracebacks and pickles then name the classes as users do.
for _name in __all__:
    globals()[_name].__module__ = __name__
