// Tell what is under the pointer, under a tap, or near the middle of the map for the keyboard.
"use strict";

const REACH_PX = 4;
const probe = document.createElement("canvas").getContext("2d");

class Tooltip {
  constructor(page) {
    const { map } = page;
    this.page = page;
    this.table = Object.assign(L.DomUtil.create("table", "tooltip", map.getContainer()), { ariaLive: "polite" });
    this.ring = L.DomUtil.create("div", "ring", map.getContainer());
    this.clear();
    map.on("movestart switch", () => this.clear());
    map.on("mouseout", () => this.ring.hidden && this.clear());
    map.on("mousemove click", ({ containerPoint, layerPoint, originalEvent }) => {
      const corner = layerPoint.add(map.getPixelOrigin());
      const isOnMap = !originalEvent.buttons && !originalEvent.target.closest(".leaflet-control");
      const found = isOnMap && featureAt(new Patch(page, map.getZoom(), corner, 0));
      this.clear();
      if (found) this.show(...found, containerPoint);
    });
    map.getContainer().addEventListener("keydown", ({ key, shiftKey, target }) => {
      if (key === "Escape") this.clear();
      if (key === "Enter" && target === map.getContainer()) this.step(shiftKey ? -1 : 1);
    });
  }

  clear() {
    this.table.hidden = this.ring.hidden = true;
    [this.nearest, this.at] = [null, -1];
  }

  show(layer, feature, { x, y }) {
    const { page, table } = this;
    const lines = layer.tooltips.map(([title, texts]) => [title, texts[feature]]);
    if (layer.cluster) {
      const heading = [layer.role === "sites" ? layer.entry : page.noun, page.names.at(layer.cluster[feature])];
      lines.splice(Number(layer.role === "rows" && page.has_ids), 0, heading);
    }
    table.hidden = false;
    table.replaceChildren();
    for (const line of lines) {
      const row = table.insertRow();
      for (const text of line) row.insertCell().textContent = text;
    }
    const room = page.map.getSize();
    const beside = (at, size, limit) => Math.max(0, at + 12 + size > limit ? at - 12 - size : at + 12);
    table.style.left = `${beside(x, table.offsetWidth, room.x)}px`;
    table.style.top = `${beside(y, table.offsetHeight, room.y)}px`;
  }

  // Ring a feature, and tell of it.
  pick(layer, feature) {
    const at = this.page.map.latLngToContainerPoint(boundsOf(layer, [feature]).getCenter());
    this.show(layer, feature, at);
    this.ring.hidden = false;
    Object.assign(this.ring.style, { left: `${at.x}px`, top: `${at.y}px` });
  }

  step(way) {
    this.nearest ??= nearestFirst(this.page);
    this.at = Math.max(0, Math.min(this.nearest.length - 1, this.at + way));
    if (this.nearest.length) this.pick(...this.nearest[this.at]);
  }
}

// The rows and the sites that are in the window, from its middle outwards.
function nearestFirst(page) {
  const [patch, middle] = [Patch.ofWindow(page), page.map.getCenter()];
  const awayPx = ({ west, south, east, north }, i) =>
    Math.hypot((west[i] + east[i] - 2 * middle.lng) * patch.xScale, (south[i] + north[i] - 2 * middle.lat) * patch.yScale);
  return page.layers
    .filter(({ role }) => role === "rows" || role === "sites")
    .flatMap((layer) => patch.features(layer).map((i) => [layer, i, awayPx(layer, i)]))
    .filter(([layer, i]) => !isSameRow(layer, i - 1, i))
    .sort((one, other) => one[2] - other[2]);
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
