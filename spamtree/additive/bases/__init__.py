"""From a table to the coordinates that the solvers work in. Nothing here sees a response."""
