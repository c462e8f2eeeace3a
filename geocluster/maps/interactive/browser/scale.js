// A scale bar that is true across the middle of the window. It hides where the scale varies much in view.
"use strict";

const MOST_SCALE_RATIO = 1.35;

// Bilinear interpolation. It is 0 near the edge of the map.
function metresPerUnit({ bounds: [west, south, east, north], side, metres }, { lng, lat }) {
  const shares = [(lng - west) / (east - west), (lat - south) / (north - south)];
  const [x, y] = shares.map((share) => Math.max(0, Math.min(side - 1.001, share * side - 0.5)));
  const first = Math.floor(y) * side + Math.floor(x);
  const [a, b, c, d] = [0, 1, side, side + 1].map((step) => metres[first + step]);
  const mix = (from, to, at) => from + (to - from) * (at % 1);
  return a && b && c && d && mix(mix(a, b, x), mix(c, d, x), y);
}

function addScale({ map, scales }) {
  map.options.crs.distance = (from, to) => (metresPerUnit(scales, map.getCenter()) || 1) * Math.abs(to.lng - from.lng);
  const bar = L.control.scale({ imperial: false, maxWidth: 140 }).addTo(map).getContainer();
  map.on("move viewreset", () => {
    const inner = map.getBounds().pad(-0.3);
    const places = [inner.getCenter(), inner.getNorthWest(), inner.getSouthEast()];
    const [here, ...around] = places.map((place) => metresPerUnit(scales, place));
    const isEven = (other) => !other || Math.max(here / other, other / here) < Math.sqrt(MOST_SCALE_RATIO);
    bar.hidden = !here || !around.every(isEven);
  });
}
