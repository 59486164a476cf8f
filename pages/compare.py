"""Compare: several techniques side by side."""

from pages.components.common.current_result import require_data_set
from pages.components.compare import grid_form, results_panel

grid_form.render_grid_form(require_data_set())
if (comparison := results_panel.poll_comparison()) is not None:
    results_panel.render_results(comparison)
