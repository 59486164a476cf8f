"""One script per page of the dashboard. `components` renders, and `state` holds the data and the jobs."""
