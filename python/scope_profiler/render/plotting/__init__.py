"""Plots. Each kind turns the data of a chart into a scene, and a back end draws that."""
