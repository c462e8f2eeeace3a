"""From a shapefile to a map for a report: python examples/export_map.py [MAP.pdf]"""

import sys
from pathlib import Path

import geocluster as geo

cities = Path(__file__).resolve().parents[1] / "data" / "world_cities.shp"
target = sys.argv[1] if len(sys.argv) > 1 else "world_cities.pdf"

result = geo.cluster(cities, k=12, weight="population")
result.save_map(target, title="The world's cities in twelve regions", hulls=True, size_by_weight=True)
print(f"Wrote {target}")
