"""The prompt for the sample-specific settings of an uploaded recipe."""

import streamlit as st

from pages.components.common.layout import escape_markdown, guard_callback
from pages.state.data_set import DataSet
from pages.state.loading import PENDING_RECIPE_KEY, confirm_recipe


def render_sample_settings_prompt(data: DataSet) -> None:
    """Offer the sample-specific settings of the last uploaded recipe, until the recipe is changed.

    Parameters
    ----------
    data : DataSet
        The displayed data set.
    """
    applied, complete, effects = data.views.get(PENDING_RECIPE_KEY, (None, None, []))
    if applied != data.user_recipe or not effects:
        data.views.pop(PENDING_RECIPE_KEY, None)
        return
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.info(
            escape_markdown(
                f"The recipe also {', and '.join(effects)}. That was not applied, because it may refer to "
                "the samples of other data."
            )
        )
        st.button("Apply that too", on_click=guard_callback(confirm_recipe, data, complete))
        st.button("Dismiss", type="tertiary", on_click=data.views.pop, args=(PENDING_RECIPE_KEY, None))
