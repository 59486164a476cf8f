"""Default step lists for each spectroscopic technique."""

from core.numerics.units import RATIO_QUANTITIES
from core.preprocessing.absorbance import Absorbance
from core.preprocessing.base import Step
from core.preprocessing.baseline import BaselineRemoval
from core.preprocessing.despike import Despike
from core.preprocessing.emsc import EMSC
from core.preprocessing.normalisation import SNV, VectorNormalisation
from core.preprocessing.savgol import SavitzkyGolay
from core.preprocessing.scaling import Autoscaling
from core.spectra import Spectra


def presets(spectra: Spectra) -> dict[str, list[Step]]:
    """List the preprocessing presets that apply to a data set.

    Parameters
    ----------
    spectra : Spectra
        The data set.

    Returns
    -------
    dict of str to list of Step
        Unfitted steps, by preset name.
    """
    if spectra.is_table:
        return {"Mixed units": [Autoscaling()]}
    conversion_steps: list[Step] = [Absorbance()] if spectra.quantity in RATIO_QUANTITIES else []
    return {
        "FTIR": [*conversion_steps, EMSC()],
        "FTIR, second derivative": [*conversion_steps, EMSC(), SavitzkyGolay(order=3, derivative=2)],
        "NIR": [*conversion_steps, SNV(), SavitzkyGolay(window=15, derivative=1)],
        "Raman": [Despike(), BaselineRemoval(), SavitzkyGolay(window=7), VectorNormalisation()],
    }
