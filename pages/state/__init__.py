"""Server-side state and the logic that changes it: workspaces, data sets, files and jobs."""
