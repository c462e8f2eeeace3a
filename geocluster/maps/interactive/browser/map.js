// Set up Leaflet on coordinates that are projected already: its "lng" is x, and its "lat" is y.
"use strict";

const TILE_PX = 256;

// Zoom 0 is the one tile of the whole world, or else the scale at which the frame just fills the window.
function fitScale(page) {
  const { map, tiles } = page;
  const [west, south, east, north] = page.bounds;
  const fitting = map.getSize().multiplyBy(0.98).unscaleBy(L.point(east - west, north - south));
  const even = Math.min(fitting.x, fitting.y);
  const scale = tiles ? TILE_PX / tiles.width : even;
  const [xScale, yScale] = page.is_stretched ? [fitting.x, fitting.y] : [scale, scale];
  const [x, y] = tiles?.corner ?? [west, north];
  map.options.crs.pixelsPerUnit = L.point(xScale, yScale);
  map.options.crs.transformation = L.transformation(xScale, -xScale * x, -yScale, yScale * y);
  // The frame has a margin of its own, which may be given up to reach the next zoom of the tiles.
  page.homeZoom = tiles ? Math.max(0, Math.floor(Math.log2((1.15 * even) / scale))) : 0;
  map.options.minZoom = tiles ? 0 : -1;
  map.options.maxZoom = Math.max(page.homeZoom, Math.floor(-Math.log2(xScale * page.step[0])) - 1);
}

function goHome(page) {
  const [west, south, east, north] = page.bounds;
  fitScale(page);
  page.map.setView([(south + north) / 2, (west + east) / 2], page.homeZoom, { reset: true });
  page.isAtHome = true;
}

function webTiles({ url, max_zoom }) {
  const layer = L.tileLayer(url, { maxNativeZoom: max_zoom, maxZoom: Infinity, zIndex: 1 });
  // The map may be centred on any meridian, so columns wrap round the world.
  layer.getTileUrl = ({ x, y, z }) =>
    y < 0 || y >= 2 ** z
      ? L.Util.emptyImageUrl
      : url.replaceAll("{z}", z).replaceAll("{x}", L.Util.wrapNum(x, [0, 2 ** z])).replaceAll("{y}", y);
  return layer;
}

function addControls(page) {
  const home = L.DomUtil.create("a", "home", page.map.zoomControl.getContainer());
  Object.assign(home, { href: "#", role: "button", title: "Show the whole map", textContent: "⌂" });
  L.DomEvent.disableClickPropagation(home).on(home, "click", (event) => {
    event.preventDefault();
    goHome(page);
  });
  if (page.scales) addScale(page);
  addSearch(page);
}

// A browser prints as soon as this event ends, so the map takes the paper's size and is painted at once.
function addPrinting(page, painted) {
  const { map } = page;
  const resize = (isPrinting, showPart) => {
    const wasAtHome = page.isAtHome;
    document.body.classList.toggle("printing", isPrinting);
    map.invalidateSize({ animate: false });
    if (wasAtHome) goHome(page);
    else showPart();
    painted.paintAll();
  };
  addEventListener("beforeprint", () => {
    const [bounds, center, zoom] = [map.getBounds(), map.getCenter(), map.getZoom()];
    resize(true, () => map.fitBounds(bounds, { animate: false }));
    addEventListener("afterprint", () => resize(false, () => map.setView(center, zoom, { animate: false })), { once: true });
  });
}

async function showPage() {
  const page = await unpack(JSON.parse(document.getElementById("contents").textContent));
  const settings = { crs: { ...L.CRS.Simple }, attributionControl: false, fadeAnimation: false, trackResize: false };
  const map = L.map("map", settings);
  Object.assign(page, { map, hiddenEntries: new Set(), hiddenClusters: new Set() });
  [...page.layers, page.towns].filter(Boolean).forEach(prepare);
  map.getContainer().style.background = page.background;
  map.on("movestart", () => (page.isAtHome = false));
  map.on("zoomanim", () => map.getPane("markerPane").replaceChildren());
  map.on("moveend switch", () => setLabels(page));
  if (page.has_axes) addAxes(map);
  page.tooltip = new Tooltip(page);
  addControls(page);
  addSwitches(page);
  const painted = new PaintedTiles(page).addTo(map);
  const tiles = page.tiles && webTiles(page.tiles).addTo(map);
  map.on("switch", () => {
    tiles?.setOpacity(page.hiddenEntries.has(page.tiles.entry) ? 0 : 1);
    painted.repaint();
  });
  addPrinting(page, painted);
  // This also waits for a size, which a notebook's hidden cell doesn't have yet.
  page.isAtHome = true;
  new ResizeObserver(([{ contentRect }]) => {
    if (!contentRect.width || !contentRect.height) return;
    const wasAtHome = page.isAtHome;
    map.invalidateSize();
    if (wasAtHome) goHome(page);
  }).observe(map.getContainer());
  return page;
}

const shownPage = showPage();
