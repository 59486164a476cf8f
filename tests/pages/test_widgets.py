import pytest
from streamlit.testing.v1 import AppTest


def render_bound_widget(kind, value, options):
    import streamlit as st

    from pages.components.common.widgets import bind_widget

    bind_widget(getattr(st, kind), "Label", "key", value, print, **options)


@pytest.mark.parametrize(
    ("kind", "value", "options", "expected"),
    [
        ("number_input", 5, {"min_value": 2}, 5),
        ("toggle", True, {}, True),
        ("text_input", "PE", {}, "PE"),
        ("selectbox", "c", {"options": ["a", "b", "c"]}, 2),
        ("multiselect", ["c", "b"], {"options": ["a", "b", "c"]}, [2, 1]),
    ],
)
def test_declared_default_is_the_bound_value(kind, value, options, expected):
    app = AppTest.from_function(render_bound_widget, args=(kind, value, options), default_timeout=60).run()
    assert getattr(app, kind)[0].proto.default == expected


def test_unset_number_has_no_default():
    app = AppTest.from_function(render_bound_widget, args=("number_input", None, {"min_value": 2})).run(
        timeout=60
    )
    assert not app.number_input[0].proto.HasField("default")
