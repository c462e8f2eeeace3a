// Read the JSON that packing.py and layers.py write.
"use strict";

async function unpack(value) {
  if (value === null || typeof value !== "object") return value;
  if (value.packed) {
    const bytes = await inflate(value.bytes);
    return value.packed === "texts" ? JSON.parse(new TextDecoder().decode(bytes)) : integers(bytes);
  }
  for (const [key, part] of Object.entries(value)) {
    if (typeof part === "object") value[key] = await unpack(part);
  }
  return value;
}

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

function integers(bytes) {
  const n = bytes.length / 4;
  const values = new Int32Array(n);
  for (let i = 0, value = 0; i < n; i++) {
    const step = bytes[i] | (bytes[n + i] << 8) | (bytes[2 * n + i] << 16) | (bytes[3 * n + i] << 24);
    values[i] = value = (value + ((step >>> 1) ^ -(step & 1))) | 0;
  }
  return values;
}

// Give a layer its coordinates in projected units, and each of its features a bounding box.
function prepare(layer) {
  for (const axis of ["x", "y"]) {
    const { origin, step, steps } = layer[axis];
    layer[axis] = new Float64Array(steps).map((count) => origin + step * count);
  }
  const { x, y, path_ends, feature_ends } = layer;
  if (layer.kind === "markers") {
    return Object.assign(layer, { count: x.length, west: x, east: x, south: y, north: y });
  }
  const count = feature_ends.length;
  const [west, south, east, north] = [1, 1, -1, -1].map((sign) => new Float64Array(count).fill(sign * Infinity));
  for (let feature = 0, i = 0; feature < count; feature++) {
    for (const end = path_ends[feature_ends[feature] - 1]; i < end; i++) {
      west[feature] = Math.min(west[feature], x[i]);
      east[feature] = Math.max(east[feature], x[i]);
      south[feature] = Math.min(south[feature], y[i]);
      north[feature] = Math.max(north[feature], y[i]);
    }
  }
  return Object.assign(layer, { count, west, south, east, north });
}

const isSameRow = ({ row }, one, other) => Boolean(row) && row[one] === row[other];

// The features of the row that begins at this one.
function partsOf(layer, first) {
  const parts = [first];
  while (isSameRow(layer, first, parts.at(-1) + 1)) parts.push(parts.at(-1) + 1);
  return parts;
}

function boundsOf({ west, south, east, north }, features) {
  const bounds = L.latLngBounds([]);
  for (const i of features) bounds.extend([south[i], west[i]]).extend([north[i], east[i]]);
  return bounds;
}
