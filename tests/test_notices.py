import copy
import pickle

import pytest

from core.notices import Notice


def round_trip_pickle(notice):
    return pickle.loads(pickle.dumps(notice))


@pytest.mark.parametrize("copy_notice", [copy.copy, copy.deepcopy, round_trip_pickle])
@pytest.mark.parametrize("severity", ["info", "warning"])
def test_copy_and_pickle_preserve_text_code_and_severity(copy_notice, severity):
    notice = copy_notice(Notice("example", "Text.", severity))
    assert (type(notice), notice, notice.code, notice.severity) == (Notice, "Text.", "example", severity)


def test_add_prefix_preserves_code_and_severity():
    notice = Notice("example", "Text.", "warning").add_prefix("a.csv: ")
    assert (notice, notice.code, notice.severity) == ("a.csv: Text.", "example", "warning")
