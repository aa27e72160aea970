"""From a recipe and its values to a plan. Nothing here changes anything."""
