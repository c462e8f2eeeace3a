"""Static and interactive maps of clusters, and plots that show how a fit went."""

from geocluster.maps.colors import cluster_colors
from geocluster.maps.files import (
    check_figure_path,
    check_map_path,
    map_png,
    save_figure,
    save_map,
    save_maps,
    save_panels,
)
from geocluster.maps.interactive.page import InteractiveMap, explore
from geocluster.maps.options import MapOptions
from geocluster.maps.plots.diagnostics import plot_eigenvalues, plot_history, plot_k_choice, plot_silhouettes
from geocluster.maps.plots.fit_maps import plot_center_paths, plot_comparison, plot_graph
from geocluster.maps.plots.results import plot_gains, plot_profiles, plot_timeline
from geocluster.maps.scene import Scene
from geocluster.maps.static.layout import draw_map

__all__ = [
    "InteractiveMap",
    "MapOptions",
    "Scene",
    "check_figure_path",
    "check_map_path",
    "cluster_colors",
    "draw_map",
    "explore",
    "map_png",
    "plot_center_paths",
    "plot_comparison",
    "plot_eigenvalues",
    "plot_gains",
    "plot_graph",
    "plot_history",
    "plot_k_choice",
    "plot_profiles",
    "plot_silhouettes",
    "plot_timeline",
    "save_figure",
    "save_map",
    "save_maps",
    "save_panels",
]
