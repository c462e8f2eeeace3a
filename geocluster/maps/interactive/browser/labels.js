// The text on the map, which is set anew for each window and zoom: names that have room, and a plot's axes.
"use strict";

const MOST_LABELLED_CLUSTERS = 300;
const MOST_LED_CLUSTERS = 24; // Among so few, a name that fits nowhere near gets a leader line from afar.
const LINE_PX = 14;
const NEAR_PX = 40;
const LEADER_GAP_PX = 7;
const MOST_HIDDEN_SHARE = 0.3;
const AREA_PER_TOWN_PX2 = 14000;
const TOWNS_APART_PX = 36;
// A label may stand on these sides of its point, in the order that cartographers prefer.
const SIDES = [[1, -0.6], [-1, -0.6], [1, 0.6], [-1, 0.6], [0, -1], [0, 1]];

const boxAt = (middle, half) => L.bounds(middle.subtract(half), middle.add(half));
const sidesOf = (at, half, gapPx) => SIDES.map((side) => at.add(half.add([gapPx, gapPx]).scaleBy(L.point(side))));

// Places on a sunflower spiral, which covers a disc evenly from its middle outwards.
function* spiral(at, reachPx) {
  for (let i = 0, radius = 0; radius <= reachPx; radius = CELL_PX * Math.sqrt(++i)) {
    yield at.add([radius * Math.cos(2.4 * i), radius * Math.sin(2.4 * i)]);
  }
}

// The window, and the boxes that are taken in it.
class Lettering {
  constructor(map) {
    Object.assign(this, { map, pane: map.getPane("markerPane"), frame: L.bounds([0, 0], map.getSize()), taken: [] });
    this.pane.replaceChildren();
    for (const control of map.getContainer().querySelectorAll(".leaflet-bar, .leaflet-control-scale, .search input")) {
      const [box, outer] = [control, map.getContainer()].map((element) => element.getBoundingClientRect());
      this.taken.push(L.bounds([box.left - outer.x, box.top - outer.y], [box.right - outer.x, box.bottom - outer.y]));
    }
    this.family = getComputedStyle(this.pane).fontFamily;
  }

  halfSize(text, font, paddingPx) {
    probe.font = `${font} ${this.family}`;
    const widths = text.split("\n").map((line) => probe.measureText(line).width);
    return L.point(Math.max(...widths) / 2 + paddingPx, (widths.length * LINE_PX) / 2 + 1);
  }

  isFree(box) {
    return this.frame.contains(box) && !this.taken.some((other) => other.overlaps(box));
  }

  add(className, at) {
    const [element, corner] = [L.DomUtil.create("div", className, this.pane), this.map.containerPointToLayerPoint(at)];
    Object.assign(element.style, { left: `${Math.round(corner.x)}px`, top: `${Math.round(corner.y)}px` });
    return element;
  }

  show(className, box, text = "") {
    this.taken.push(box);
    return Object.assign(this.add(className, box.min), { textContent: text });
  }

  lead(from, to) {
    // It stops short of its point, which would otherwise be hidden.
    const [{ x, y }, lengthPx] = [to.subtract(from), from.distanceTo(to)];
    const { style } = this.add("leader", from.add(L.point(x, y).multiplyBy(LEADER_GAP_PX / lengthPx)));
    Object.assign(style, { width: `${lengthPx - LEADER_GAP_PX}px`, rotate: `${Math.atan2(y, x)}rad` });
  }
}

function setLabels(page) {
  const [lettering, patch, centers] = [new Lettering(page.map), Patch.ofWindow(page), new Map()];
  for (const layer of page.layers.filter(({ role, cluster }) => role === "sites" && cluster)) {
    for (const i of patch.features(layer)) {
      const [at, radiusPx] = [L.point(patch.xPx(layer, i), patch.yPx(layer, i)), patch.sizePx(layer, i) / 2];
      if (lettering.frame.contains(at)) centers.set(layer.cluster[i], { at, radiusPx });
    }
  }
  const isOn = (part) => part && !page.hiddenEntries.has(part.entry) && centers.size <= MOST_LABELLED_CLUSTERS;
  centers.forEach(({ at, radiusPx }) => lettering.taken.push(boxAt(at, [radiusPx, radiusPx])));
  if (isOn(page.tags)) setNames(page, lettering, new Ownership(patch, lettering.frame.max), centers);
  if (isOn(page.towns)) setTowns(page, lettering, patch);
}

// A name lies on its own cluster or on nobody's, and hides little of it.
function setNames({ names, colors, tags }, lettering, ownership, centers) {
  const [extents, beside] = [ownership.extents(), new Set(tags.beside)];
  const sites = new Map([...centers].filter(([cluster]) => beside.has(cluster) || !extents.has(cluster)));
  const clusters = [...new Set([...sites.keys(), ...extents.keys()])].filter((cluster) => names[cluster]);
  if (clusters.length > MOST_LABELLED_CLUSTERS) return;
  const room = (cluster) => (sites.has(cluster) ? 0 : extents.get(cluster).nCells);
  const farPx = clusters.length > MOST_LED_CLUSTERS ? 0 : lettering.frame.max.distanceTo([0, 0]) / 2;
  // Sites and small clusters have the least choice, so they choose first.
  for (const cluster of clusters.sort((one, other) => room(one) - room(other))) {
    const [site, extent, name] = [sites.get(cluster), extents.get(cluster), names[cluster]];
    const [at, isTag] = [site?.at ?? extent.heart, !site || !/^\d+$/.test(name)];
    const hidesLittle = (box) => {
      const covered = ownership.covered(box, cluster);
      return covered && covered.nInked <= MOST_HIDDEN_SHARE * extent?.nInked && covered.nCells <= extent.nCells / 2;
    };
    const find = (middles, isFit) => {
      for (const text of new Set([name, inTwoLines(name)])) {
        const half = lettering.halfSize(text, "bold 12px", isTag ? 4 : 1);
        for (const middle of middles(half)) {
          const box = boxAt(middle, half);
          if (lettering.isFree(box) && isFit(box)) return [box, text];
        }
      }
    };
    const [box, text] =
      (site && find((half) => sidesOf(at, half, site.radiusPx + 2), () => true)) ??
      (extent && (find(() => spiral(at, NEAR_PX), hidesLittle) ?? find(() => spiral(at, farPx), hidesLittle))) ??
      [];
    if (!box) continue;
    const isAway = site ? !boxAt(at, [site.radiusPx + 4, site.radiusPx + 4]).intersects(box) : ownership.covered(box, cluster).shareOfBox < 0.5;
    if (isAway) lettering.lead(at, box.getCenter());
    const { style } = lettering.show(isTag ? "name tag" : "name", box, text);
    if (isTag && tags.inks) Object.assign(style, { color: tags.inks[colors[cluster]], background: colors[cluster] });
  }
}

function inTwoLines(name) {
  const offMiddle = ({ index }) => Math.abs(index - name.length / 2);
  const [gap] = [...name.matchAll(/ /g)].sort((one, other) => offMiddle(one) - offMiddle(other));
  return gap ? `${name.slice(0, gap.index)}\n${name.slice(gap.index + 1)}` : name;
}

function setTowns({ map, towns, bounds, homeZoom }, lettering, patch) {
  if (map.getZoom() - homeZoom < towns.least_zoom) return;
  // The map may fill little of a phone's window.
  const [size, named] = [lettering.frame.max, []];
  const [width, height] = [(bounds[2] - bounds[0]) * patch.xScale, (bounds[3] - bounds[1]) * patch.yScale];
  const nWanted = towns.most ?? (Math.min(width, size.x) * Math.min(height, size.y)) / AREA_PER_TOWN_PX2;
  for (const town of patch.features(towns)) {
    const at = L.point(patch.xPx(towns, town), patch.yPx(towns, town));
    if (named.length >= nWanted) return;
    if (!lettering.isFree(boxAt(at, [3, 3])) || named.some((other) => other.distanceTo(at) < TOWNS_APART_PX)) continue;
    const half = lettering.halfSize(towns.names[town], "11px", 1);
    const box = sidesOf(at, half, 4).map((middle) => boxAt(middle, half)).find((box) => lettering.isFree(box));
    if (!box) continue;
    lettering.show("town", box, towns.names[town]);
    lettering.show("town-dot", boxAt(at, [3, 3]));
    named.push(at);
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
