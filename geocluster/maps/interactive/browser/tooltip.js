// Tell what is under the pointer, or under a tap.
"use strict";

const REACH_PX = 4;
const probe = document.createElement("canvas").getContext("2d");

function addTooltips(page) {
  const { map } = page;
  const table = L.DomUtil.create("table", "tooltip", map.getContainer());
  table.hidden = true;
  map.on("mouseout movestart", () => (table.hidden = true));
  map.on("mousemove click", ({ containerPoint, layerPoint, originalEvent }) => {
    const corner = layerPoint.add(map.getPixelOrigin());
    const found = !originalEvent.buttons && featureAt(new Patch(page, map.getZoom(), corner, 0));
    table.hidden = !found;
    if (!found) return;
    const [layer, feature] = found;
    const lines = layer.tooltips.map(([title, texts]) => [title, texts[feature]]);
    table.replaceChildren();
    for (const line of [[layer.shape ? layer.entry : page.noun, page.names.at(layer.cluster[feature])], ...lines]) {
      const row = table.insertRow();
      for (const text of line) row.insertCell().textContent = text;
    }
    const room = map.getSize();
    const beside = (at, size, limit) => Math.max(0, at + 12 + size > limit ? at - 12 - size : at + 12);
    table.style.left = `${beside(containerPoint.x, table.offsetWidth, room.x)}px`;
    table.style.top = `${beside(containerPoint.y, table.offsetHeight, room.y)}px`;
  });
}

// The topmost layer with a feature at the patch's corner, and that feature. Of markers, the nearest is taken.
function featureAt(patch) {
  for (const layer of patch.page.layers.filter((layer) => layer.tooltips).reverse()) {
    const features = patch.features(layer).reverse();
    const feature = (layer.kind === "markers" ? markerAt : pathAt)(patch, layer, features);
    if (feature !== undefined) return [layer, feature];
  }
}

function markerAt(patch, layer, features) {
  let [nearest, leastPx] = [undefined, Infinity];
  for (const feature of features) {
    const awayPx = Math.hypot(patch.xPx(layer, feature), patch.yPx(layer, feature));
    if (awayPx < leastPx && awayPx <= patch.sizePx(layer, feature) / 2 + REACH_PX) {
      [nearest, leastPx] = [feature, awayPx];
    }
  }
  return nearest;
}

function pathAt(patch, layer, features) {
  probe.lineWidth = 2 * REACH_PX;
  return features.find((feature) => {
    probe.beginPath();
    patch.trace(probe, layer, feature);
    return layer.kind === "areas" ? probe.isPointInPath(0, 0) : probe.isPointInStroke(0, 0);
  });
}
