"""Clusters that are tested against chance: Gi*, local Moran and the scan statistic."""
