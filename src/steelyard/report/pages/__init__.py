"""The pages of the viewer and of `steelyard report`, each as a `Report`."""
