import numpy as np
import pandas as pd
import pytest

import core


@pytest.fixture(scope="session")
def spectra():
    classes = np.arange(36) % 3
    values = np.random.default_rng(0).standard_normal((36, 24))
    values[:, 5:9] += 2.2 * classes[:, None]
    samples = pd.DataFrame({"kind": classes})
    return core.Spectra(values, 1000 + 4 * np.arange(24), samples, label="kind", name="<b>oils", unit="cm-1")
