// Paint layers on a small square of the map. Leaflet then moves the finished squares, so a drag repaints nothing.
"use strict";

const LEAST_STEP_PX = 0.4;
const LEAST_EDGED_PX = 4.5;
const WORST_ERROR_PX = 40;
const FEATURES_PER_PATH = 200; // A canvas fills many short paths faster than one long one.

// A square of `sidePx` whose top left `corner` is given in Leaflet's pixels at this zoom.
class Patch {
  constructor(page, zoom, corner, sidePx) {
    const { map } = page;
    const topLeft = map.unproject(corner, zoom);
    const scale = map.options.crs.pixelsPerUnit.multiplyBy(2 ** zoom);
    Object.assign(this, { page, sidePx, west: topLeft.lng, north: topLeft.lat, xScale: scale.x, yScale: scale.y });
    this.growth = 2 ** (Math.max(0, zoom - page.homeZoom) / 3);
  }

  static ofWindow(page) {
    const { map } = page;
    return new Patch(page, map.getZoom(), map.getPixelBounds().min, Math.max(map.getSize().x, map.getSize().y));
  }

  // The size of a marker, or the width of a line.
  sizePx(layer, feature) {
    const grown = Math.max(layer.size_px, Math.min(layer.size_px * this.growth, layer.grows_to_px));
    return layer.sizes_tenth_px ? Math.max(grown, layer.sizes_tenth_px[feature] / 10) : grown;
  }

  // The features that are switched on and may reach into the patch, from the bottom up.
  features(layer) {
    const { hiddenEntries, hiddenClusters } = this.page;
    if (hiddenEntries.has(layer.entry) || layer.accuracy * this.xScale > WORST_ERROR_PX) return [];
    const marginPx = layer.sizes_tenth_px ? 40 : this.sizePx(layer, 0) + 4;
    const [left, right] = [-marginPx, this.sidePx + marginPx].map((px) => this.west + px / this.xScale);
    const [top, bottom] = [-marginPx, this.sidePx + marginPx].map((px) => this.north - px / this.yScale);
    const { west, south, east, north, cluster, count } = layer;
    const found = [];
    for (let i = 0; i < count; i++) {
      if (east[i] < left || west[i] > right || north[i] < bottom || south[i] > top) continue;
      if (!cluster || !hiddenClusters.has(cluster[i])) found.push(i);
    }
    return found;
  }

  color(layer, feature) {
    return layer.color ?? (layer.palette ?? this.page.colors).at((layer.classes ?? layer.cluster)[feature]);
  }

  xPx(layer, vertex) {
    return (layer.x[vertex] - this.west) * this.xScale;
  }

  yPx(layer, vertex) {
    return (this.north - layer.y[vertex]) * this.yScale;
  }

  // Add a feature to a path, without the vertices that are too close together or too far outside to matter.
  trace(path, layer, feature) {
    const { path_ends, feature_ends } = layer;
    const [low, high] = [-16, this.sidePx + 16];
    const sides = (x, y) => (x < low) | ((x > high) << 1) | ((y < low) << 2) | ((y > high) << 3);
    for (let part = feature ? feature_ends[feature - 1] : 0; part < feature_ends[feature]; part++) {
      const first = part ? path_ends[part - 1] : 0;
      const last = path_ends[part] - 1;
      let penX = this.xPx(layer, first);
      let penY = this.yPx(layer, first);
      let penSides = sides(penX, penY);
      path.moveTo(penX, penY);
      for (let i = first + 1; i <= last; i++) {
        const x = this.xPx(layer, i);
        const y = this.yPx(layer, i);
        if (i < last) {
          if (Math.abs(x - penX) + Math.abs(y - penY) < LEAST_STEP_PX) continue;
          if (penSides & sides(x, y) & sides(this.xPx(layer, i + 1), this.yPx(layer, i + 1))) continue;
        }
        path.lineTo((penX = x), (penY = y));
        penSides = sides(x, y);
      }
    }
  }

  paint(canvas) {
    const context = canvas.getContext("2d", { willReadFrequently: true });
    const ratio = canvas.width / this.sidePx;
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    context.clearRect(0, 0, this.sidePx, this.sidePx);
    for (const layer of this.page.layers) {
      const features = this.features(layer);
      if (!features.length) continue;
      context.globalAlpha = layer.opacity;
      if (layer.kind !== "markers") this.paintPaths(context, layer, features);
      else if (layer.shape) this.paintShapes(context, layer, features);
      else this.paintDots(context, layer, features, ratio);
    }
  }

  paintPaths(context, layer, features) {
    const byColor = new Map();
    for (const feature of features) {
      const color = this.color(layer, feature);
      (byColor.get(color) ?? byColor.set(color, []).get(color)).push(feature);
    }
    const isFilled = layer.kind === "areas";
    // Edges fade out as polygons shrink, or they would whiten the map.
    const edgePx = layer.edge ? layer.edge_px * Math.min(1, this.usualWidthPx(layer) / 25) : 0;
    context.lineWidth = isFilled ? edgePx : this.sizePx(layer, 0);
    context.lineJoin = context.lineCap = "round";
    for (const [color, members] of byColor) {
      context.fillStyle = layer.is_hatched ? hatching(context, color) : color;
      context.strokeStyle = isFilled ? layer.edge : color;
      for (let start = 0; start < members.length; start += FEATURES_PER_PATH) {
        context.beginPath();
        for (const feature of members.slice(start, start + FEATURES_PER_PATH)) this.trace(context, layer, feature);
        if (isFilled) context.fill();
        if (!isFilled || edgePx > 0.15) context.stroke();
      }
    }
  }

  usualWidthPx(layer) {
    layer.usualWidth ??= layer.east.map((east, i) => east - layer.west[i]).sort()[layer.count >> 1];
    return layer.usualWidth * this.xScale;
  }

  paintShapes(context, layer, features) {
    const shape = new Path2D(layer.shape);
    context.lineJoin = "round";
    for (const feature of features) {
      const sizePx = this.sizePx(layer, feature);
      context.fillStyle = this.color(layer, feature);
      context.strokeStyle = layer.edge ?? context.fillStyle;
      context.lineWidth = (2 * layer.edge_px || 0.1) / sizePx;
      context.save();
      context.transform(sizePx, 0, 0, sizePx, this.xPx(layer, feature), this.yPx(layer, feature));
      context.stroke(shape);
      if (!layer.is_hollow) context.fill(shape);
      context.restore();
    }
  }

  // Dots are blended straight into the pixels, which is many times as fast as asking the canvas for circles.
  paintDots(context, layer, features, ratio) {
    const side = context.canvas.width;
    const image = context.getImageData(0, 0, side, side);
    const pixels = image.data;
    const classes = layer.classes ?? layer.cluster;
    const colors = (layer.palette ?? this.page.colors).map((hex) => parseInt(hex.slice(1), 16));
    const stamp = (x, y, radius, rgb) => {
      const [right, bottom] = [Math.min(side - 1, x + radius), Math.min(side - 1, y + radius)];
      for (let row = Math.max(0, Math.floor(y - radius)); row <= bottom; row++) {
        for (let column = Math.max(0, Math.floor(x - radius)); column <= right; column++) {
          const cover = radius + 0.5 - Math.sqrt((column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2);
          if (cover <= 0) continue;
          const at = 4 * (row * side + column);
          const added = Math.min(1, cover) * layer.opacity;
          const alpha = added + (pixels[at + 3] / 255) * (1 - added);
          const share = added / alpha;
          pixels[at] += ((rgb >> 16) - pixels[at]) * share;
          pixels[at + 1] += (((rgb >> 8) & 255) - pixels[at + 1]) * share;
          pixels[at + 2] += ((rgb & 255) - pixels[at + 2]) * share;
          pixels[at + 3] = 255 * alpha;
        }
      }
    };
    for (const feature of features) {
      const [x, y] = [ratio * this.xPx(layer, feature), ratio * this.yPx(layer, feature)];
      const sizePx = this.sizePx(layer, feature);
      if (sizePx >= LEAST_EDGED_PX) stamp(x, y, ratio * (sizePx / 2 + layer.edge_px), 0xffffff);
      stamp(x, y, (ratio * sizePx) / 2, colors.at(classes[feature]));
    }
    context.putImageData(image, 0, 0);
  }
}

// The pattern's side divides that of a tile, so its lines run on from one tile to the next.
function hatching(context, color) {
  const pen = new OffscreenCanvas(8, 8).getContext("2d");
  pen.strokeStyle = color;
  pen.stroke(new Path2D("M-1 1 1-1M0 8 8 0M7 9 9 7"));
  return context.createPattern(pen.canvas, "repeat");
}

// Every layer of the page, as tiles. They are painted one at a time, so that the map keeps following the pointer.
const PaintedTiles = L.GridLayer.extend({
  initialize(page) {
    L.setOptions(this, { updateWhenIdle: false, updateWhenZooming: false, minZoom: -Infinity, zIndex: 2 });
    this.page = page;
    this.painters = new Map();
    this.waiting = [];
    this.on("tileunload", ({ tile }) => this.painters.delete(tile));
  },

  createTile(coords, done) {
    const canvas = document.createElement("canvas");
    const sidePx = this.getTileSize().x;
    canvas.width = canvas.height = Math.round(sidePx * Math.min(2, devicePixelRatio));
    this.painters.set(canvas, () => new Patch(this.page, coords.z, coords.multiplyBy(sidePx), sidePx).paint(canvas));
    this.enqueue(canvas, () => done(null, canvas));
    return canvas;
  },

  repaint() {
    for (const canvas of this.painters.keys()) this.enqueue(canvas);
  },

  enqueue(canvas, done) {
    if (this.waiting.push([canvas, done]) > 1) return;
    this.page.map.getContainer().ariaBusy = "true";
    setTimeout(() => this.paintNext());
  },

  paintAll() {
    while (this.waiting.length) this.paintNext();
  },

  paintNext() {
    const [canvas, done] = this.waiting[0] ?? [];
    if (this.painters.has(canvas)) {
      this.painters.get(canvas)();
      done?.();
    }
    this.waiting.shift();
    if (this.waiting.length) setTimeout(() => this.paintNext());
    else this.page.map.getContainer().ariaBusy = "false";
  },
});
