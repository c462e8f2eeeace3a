// The text on the map, which is set anew for each window and zoom: names that have room, and a plot's axes.
"use strict";

const MOST_LABELLED_CLUSTERS = 300;
const LABEL_HEIGHT_PX = 16;
const AREA_PER_TOWN_PX2 = 14000;
// A label may stand on these sides of its point, in the order that cartographers prefer.
const SIDES = [[1, -0.6], [-1, -0.6], [1, 0.6], [-1, 0.6], [0, -1], [0, 1]];

const boxAt = (middle, half) => L.bounds(middle.subtract(half), middle.add(half));

function setLabels(page) {
  const { map, hiddenEntries, hiddenClusters } = page;
  const pane = map.getPane("markerPane");
  const family = getComputedStyle(pane).fontFamily;
  const frame = L.bounds([0, 0], map.getSize());
  const toWindow = ([x, y]) => map.latLngToContainerPoint([y, x]);
  const inView = (labels) =>
    labels
      .filter((label) => !hiddenEntries.has(label.entry) && !hiddenClusters.has(label.cluster))
      .map((label) => ({ ...label, at: toWindow(label.xy) }))
      .filter((label) => frame.contains(label.at));

  const taken = [];
  for (const { x, y } of page.layers.filter((layer) => layer.shape && layer.cluster)) {
    const centers = Array.from(x, (_, i) => toWindow([x[i], y[i]])).filter((at) => frame.contains(at));
    centers.forEach((at) => taken.push(boxAt(at, [5, 5])));
  }
  for (const control of map.getContainer().querySelectorAll(".leaflet-control")) {
    const [box, outer] = [control, map.getContainer()].map((element) => element.getBoundingClientRect());
    taken.push(L.bounds([box.left - outer.x, box.top - outer.y], [box.right - outer.x, box.bottom - outer.y]));
  }
  const isFree = (box) => frame.contains(box) && !taken.some((other) => other.overlaps(box));

  function show(className, box, text = "") {
    const element = L.DomUtil.create("div", className, pane);
    const corner = map.containerPointToLayerPoint(box.min).round();
    element.textContent = text;
    Object.assign(element.style, { left: `${corner.x}px`, top: `${corner.y}px` });
    taken.push(box);
    return element;
  }

  function place({ text, at, offset_px }, className, font, paddingPx, gapPx) {
    probe.font = `${font} ${family}`;
    const half = L.point(probe.measureText(text).width / 2 + paddingPx, LABEL_HEIGHT_PX / 2);
    const offsets = SIDES.map((side) => half.add([gapPx, gapPx]).scaleBy(L.point(side)));
    if (offset_px) offsets.unshift(offset_px);
    const box = offsets.map((offset) => boxAt(at.add(offset), half)).find(isFree);
    return box && show(className, box, text);
  }

  pane.replaceChildren();
  const names = inView(page.cluster_labels);
  for (const name of names.length <= MOST_LABELLED_CLUSTERS ? names : []) {
    const element = place(name, name.tag_ink ? "name tag" : "name", "bold 12px", name.tag_ink ? 4 : 1, 7);
    if (element && name.tag_ink) {
      Object.assign(element.style, { color: name.tag_ink, background: page.colors[name.cluster] });
    }
  }
  // Towns lie only within the map's bounds, which fill little of a phone's window.
  const room = L.bounds(toWindow(page.bounds.slice(0, 2)), toWindow(page.bounds.slice(2))).getSize();
  let nTowns = (Math.min(room.x, frame.max.x) * Math.min(room.y, frame.max.y)) / AREA_PER_TOWN_PX2;
  for (const town of inView(page.town_labels)) {
    const dot = boxAt(town.at, [3, 3]);
    const isWanted = nTowns > 0 && map.getZoom() - page.homeZoom >= town.least_zoom;
    if (isWanted && isFree(dot) && place(town, "town", "11px", 1, 4)) {
      show("town-dot", dot);
      nTowns--;
    }
  }
}

function addAxes(map) {
  const pane = L.DomUtil.create("div", "axes", map.getContainer());
  map.on("move viewreset", () => {
    const [bounds, size] = [map.getBounds(), map.getSize()];
    const addTick = (side, value, sharePercent) => {
      const tick = L.DomUtil.create("div", side, pane);
      tick.textContent = value.toLocaleString("en", { maximumSignificantDigits: 14 });
      tick.style[side] = `${sharePercent}%`;
    };
    pane.replaceChildren();
    for (const [side, low, high, count] of [
      ["left", bounds.getWest(), bounds.getEast(), size.x / 90],
      ["bottom", bounds.getSouth(), bounds.getNorth(), size.y / 60],
    ]) {
      const least = (high - low) / count;
      const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((n) => n >= least);
      for (let i = Math.ceil(low / step); i * step < high; i++) {
        addTick(side, i * step + 0, (100 * (i * step - low)) / (high - low));
      }
    }
  });
}
