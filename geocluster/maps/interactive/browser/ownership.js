// A grid over the window that says which cluster is drawn in each cell. Names are placed by it.
"use strict";

const CELL_PX = 4;
const NOBODY = -1;
const GAP_CELLS = 3; // The space this near to a point or a line counts as its cluster's.

class Ownership {
  constructor(patch, size) {
    const [width, height] = [size.x, size.y].map((px) => Math.ceil(px / CELL_PX));
    Object.assign(this, { width, height });
    this.owner = new Int32Array(width * height).fill(NOBODY);
    this.isInked = new Uint8Array(width * height); // A point or a line is here, which a name would hide.
    for (const layer of patch.page.layers.filter(({ role }) => role === "rows" || role === "territories")) {
      for (const feature of patch.features(layer)) {
        if (layer.cluster[feature] !== NOBODY) this.add(patch, layer, feature);
      }
    }
    this.closeGaps();
  }

  add(patch, layer, feature) {
    const mark = (x, y) => {
      if (x < 0 || y < 0 || x >= this.width || y >= this.height) return;
      const cell = Math.floor(y) * this.width + Math.floor(x);
      this.owner[cell] = layer.cluster[feature];
      this.isInked[cell] = layer.kind !== "areas";
    };
    if (layer.kind === "markers") {
      return mark(patch.xPx(layer, feature) / CELL_PX, patch.yPx(layer, feature) / CELL_PX);
    }
    const { west, south, east, north } = layer;
    if ((east[feature] - west[feature]) * patch.xScale + (north[feature] - south[feature]) * patch.yScale < CELL_PX) {
      const [xPx, yPx] = [(west[feature] - patch.west) * patch.xScale, (patch.north - north[feature]) * patch.yScale];
      return mark(xPx / CELL_PX, yPx / CELL_PX);
    }
    const crossings = [];
    let [x0, y0] = [0, 0];
    const moveTo = (xPx, yPx) => ([x0, y0] = [xPx / CELL_PX, yPx / CELL_PX]);
    const lineTo = (xPx, yPx) => {
      const [x1, y1] = [xPx / CELL_PX, yPx / CELL_PX];
      const xAt = (y) => x0 + ((x1 - x0) * (y - y0)) / (y1 - y0);
      const yAt = (x) => y0 + ((y1 - y0) * (x - x0)) / (x1 - x0);
      if (layer.kind === "areas") {
        eachMiddle(y0, y1, this.height, (y) => crossings.push([y, xAt(y)]));
      } else {
        mark(x1, y1);
        eachMiddle(y0, y1, this.height, (y) => mark(xAt(y), y));
        eachMiddle(x0, x1, this.width, (x) => mark(x, yAt(x)));
      }
      moveTo(xPx, yPx);
    };
    patch.trace({ moveTo, lineTo }, layer, feature);
    // This is a scanline fill: each row of cells is inside the polygon between pairs of crossings.
    crossings.sort((one, other) => one[0] - other[0] || one[1] - other[1]);
    for (let i = 1; i < crossings.length; i += 2) {
      eachMiddle(crossings[i - 1][1], crossings[i][1], this.width, (x) => mark(x, crossings[i][0]));
    }
  }

  closeGaps() {
    const { owner, width } = this;
    let front = [...owner.keys()].filter((cell) => this.isInked[cell]);
    for (let round = 0; round < GAP_CELLS; round++) {
      const reached = [];
      for (const cell of front) {
        const column = cell % width;
        for (const next of [cell - width, cell + width, cell - (column > 0), cell + (column < width - 1)]) {
          if (owner[next] !== NOBODY) continue;
          owner[next] = owner[cell];
          reached.push(next);
        }
      }
      front = reached;
    }
  }

  // How many steps each cell is from the edge of its cluster or of the window, by a two-pass distance transform.
  depths() {
    const { owner, width } = this;
    const depths = new Int32Array(owner.length);
    const beyond = (cell, next) => 1 + (owner[next] === owner[cell] ? depths[next] : 0);
    for (let cell = 0; cell < owner.length; cell++) {
      depths[cell] = Math.min(beyond(cell, cell - width), cell % width ? beyond(cell, cell - 1) : 1);
    }
    for (let cell = owner.length - 1; cell >= 0; cell--) {
      const fromRight = (cell + 1) % width ? beyond(cell, cell + 1) : 1;
      depths[cell] = Math.min(depths[cell], beyond(cell, cell + width), fromRight);
    }
    return depths;
  }

  // For each cluster in the window: its cells, those with ink, and a place deep inside it and near its middle.
  extents() {
    const { owner, width } = this;
    const [found, depths] = [new Map(), this.depths()];
    const eachCell = (visit) =>
      owner.forEach((cluster, cell) => {
        if (cluster === NOBODY) return;
        if (!found.has(cluster)) found.set(cluster, { nCells: 0, nInked: 0, x: 0, y: 0, best: -Infinity });
        visit(found.get(cluster), cell, cell % width, Math.floor(cell / width));
      });
    eachCell((extent, cell, x, y) => {
      extent.nCells++;
      extent.nInked += this.isInked[cell];
      extent.x += (x - extent.x) / extent.nCells;
      extent.y += (y - extent.y) / extent.nCells;
    });
    eachCell((extent, cell, x, y) => {
      const score = depths[cell] - 0.15 * Math.hypot(x - extent.x, y - extent.y);
      if (score > extent.best) Object.assign(extent, { best: score, heart: L.point(x + 0.5, y + 0.5).multiplyBy(CELL_PX) });
    });
    return found;
  }

  // What a box in the window covers of this cluster. It is null if the box would lie on another cluster.
  covered(box, cluster) {
    const [low, high] = [box.min.divideBy(CELL_PX).floor(), box.max.divideBy(CELL_PX).ceil()];
    let [nCells, nInked] = [0, 0];
    for (let y = low.y; y < high.y; y++) {
      for (let cell = y * this.width + low.x; cell < y * this.width + high.x; cell++) {
        if (this.owner[cell] === NOBODY) continue;
        if (this.owner[cell] !== cluster) return null;
        nCells++;
        nInked += this.isInked[cell];
      }
    }
    return { nCells, nInked, shareOfBox: nCells / ((high.x - low.x) * (high.y - low.y)) };
  }
}

// Visit the middles of the cells that lie between two places on an axis of `nCells`.
function eachMiddle(from, to, nCells, visit) {
  const end = Math.min(nCells, Math.max(from, to));
  for (let at = Math.max(0, Math.ceil(Math.min(from, to) - 0.5)) + 0.5; at < end; at++) visit(at);
}
