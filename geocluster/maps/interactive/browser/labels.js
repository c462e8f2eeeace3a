// The text on the map, which is set anew for each window and zoom: names that have room, and a plot's axes.
"use strict";

const MOST_LABELLED_CENTERS = 300;
const LABEL_HEIGHT_PX = 14;
const AREA_PER_TOWN_PX2 = 14000;
// A label may stand on these sides of its point, in the order that cartographers prefer.
const SIDES = [[1, -0.6], [-1, -0.6], [1, 0.6], [-1, 0.6], [0, -1], [0, 1]];

function setLabels(page) {
  const { map, hiddenEntries, hiddenClusters } = page;
  const pane = map.getPane("markerPane");
  const frame = L.bounds([0, 0], map.getSize());
  const boxAt = (middle, half) => L.bounds(middle.subtract(half), middle.add(half));
  const inView = (labels) =>
    labels
      .filter((label) => !hiddenEntries.has(label.entry) && !hiddenClusters.has(label.cluster))
      .map((label) => ({ ...label, at: map.latLngToContainerPoint([label.y, label.x]) }))
      .filter((label) => frame.contains(label.at));
  const centers = inView(page.center_labels);
  const taken = centers.map(({ at }) => boxAt(at, [5, 5]));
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
  }

  function place({ text, at }, className, font, gapPx) {
    probe.font = `${font} ${getComputedStyle(pane).fontFamily}`;
    const half = L.point(probe.measureText(text).width + 2, LABEL_HEIGHT_PX).divideBy(2);
    const boxes = SIDES.map((side) => boxAt(at.add(half.add([gapPx, gapPx]).scaleBy(L.point(side))), half));
    const box = boxes.find(isFree);
    if (box) show(className, box, text);
    return box;
  }

  pane.replaceChildren();
  if (centers.length <= MOST_LABELLED_CENTERS) centers.forEach((label) => place(label, "name", "bold 12px", 7));
  let nTowns = (frame.max.x * frame.max.y) / AREA_PER_TOWN_PX2;
  for (const town of inView(page.town_labels)) {
    const dot = boxAt(town.at, [3, 3]);
    if (nTowns <= 0 || map.getZoom() - page.homeZoom < Math.floor(town.least_zoom) || !isFree(dot)) continue;
    if (place(town, "town", "11px", 4)) {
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
