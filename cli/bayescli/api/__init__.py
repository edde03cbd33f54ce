"""The Python face of the workflow. `bayescli` itself offers these names, and loads them when one is used."""

from bayescli.api.answers import Answer
from bayescli.api.cautions import DataWarning, SamplingWarning
from bayescli.api.comparing import compare
from bayescli.api.fits import Fit, fit, load

__all__ = ["Answer", "DataWarning", "Fit", "SamplingWarning", "compare", "fit", "load"]
