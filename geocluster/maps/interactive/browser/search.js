// Find a cluster, a row, a site or a town by name. Rows are known only by the columns that the page was asked for.
"use strict";

const MOST_RESULTS = 8;
const POINT_ZOOMS = 3; // A place with no extent is shown this much closer than the whole map.

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function clusterBounds(page, cluster) {
  const bounds = L.latLngBounds([]);
  for (const layer of page.layers.filter((layer) => layer.role && layer.cluster && (layer.role !== "territories" || layer.palette))) {
    const members = [...layer.cluster.keys()].filter((i) => layer.cluster[i] === cluster);
    if (members.length) bounds.extend(boundsOf(layer, members));
  }
  return bounds.isValid() ? bounds : null;
}

function zoomTo({ map, homeZoom }, bounds) {
  const isPoint = bounds.getSouthWest().equals(bounds.getNorthEast());
  const zoom = isPoint ? Math.max(map.getZoom(), homeZoom + POINT_ZOOMS) : map.getBoundsZoom(bounds);
  map.setView(bounds.getCenter(), zoom, { animate: false });
}

function reveal(page, ...values) {
  const boxes = switches.filter((box) => !box.checked && values.map(String).includes(box.value));
  for (const box of boxes) box.checked = true;
  if (boxes.length) followSwitches(page);
}

// Each source has columns of names, a note on what its i-th thing is, and a way to go there.
function searchSources(page) {
  const goToCluster = (cluster) => {
    const bounds = clusterBounds(page, cluster);
    reveal(page, cluster);
    if (bounds) zoomTo(page, bounds);
  };
  const sources = [{ columns: [page.names.slice(0, -1)], note: () => page.noun, go: goToCluster }];
  for (const layer of page.layers.filter(({ role }) => role === "rows" || role === "sites")) {
    sources.push({
      columns: layer.tooltips.filter(([title]) => page.searched.includes(title)).map(([, texts]) => texts),
      isRepeat: (i) => isSameRow(layer, i - 1, i),
      note: (i) => (layer.role === "sites" ? layer.entry : `${page.noun}: ${page.names.at(layer.cluster[i])}`),
      go(i) {
        reveal(page, layer.entry, layer.cluster?.[i]);
        zoomTo(page, boundsOf(layer, partsOf(layer, i)).pad(1.5));
        page.tooltip.pick(layer, i);
      },
    });
  }
  const { towns } = page;
  if (towns) sources.push({ columns: [towns.names], note: () => "Town", go: (i) => zoomTo(page, boundsOf(towns, [i])) });
  for (const source of sources) {
    const { columns } = source;
    source.keys = (columns[0] ?? []).map((_, i) => folded(`\n${columns.map((texts) => texts[i]).join("\n")}\n`));
  }
  return sources;
}

// Whatever has every word of the query. Whole names come first, and then those that begin with it.
function matches(sources, query) {
  const words = folded(query).split(/[\s,]+/).filter(Boolean);
  const [start, ranked] = [`\n${words.join(" ")}`, [[], [], []]];
  for (const source of words.length ? sources : []) {
    source.keys.forEach((key, i) => {
      if (!words.every((word) => key.includes(word)) || source.isRepeat?.(i)) return;
      ranked[key.includes(`${start}\n`) ? 0 : key.includes(start) ? 1 : 2].push([source, i]);
    });
  }
  return ranked.flat();
}

function addSearch(page) {
  const form = Object.assign(L.DomUtil.create("div", "search"), { role: "search" });
  const input = L.DomUtil.create("input", "", form);
  const results = Object.assign(L.DomUtil.create("div", "results", form), { ariaLive: "polite" });
  Object.assign(input, { type: "search", placeholder: "Find by name", ariaLabel: "Find by name", autocomplete: "off" });
  Object.assign(L.control({ position: "topright" }), { onAdd: () => form }).addTo(page.map);
  L.DomEvent.disableClickPropagation(form).disableScrollPropagation(form);
  let sources;
  const list = () => {
    const found = matches((sources ??= searchSources(page)), input.value);
    results.replaceChildren();
    for (const [source, i] of found.slice(0, MOST_RESULTS)) {
      const button = L.DomUtil.create("button", "", results);
      button.textContent = `${source.columns.map((texts) => texts[i]).filter(Boolean).join(", ")} `;
      L.DomUtil.create("small", "", button).textContent = source.note(i);
      button.addEventListener("click", (event) => {
        event.stopPropagation(); // Once the button is gone, Leaflet would take this for a click on the map.
        results.replaceChildren();
        page.map.getContainer().focus({ preventScroll: true });
        page.tooltip.clear();
        source.go(i);
      });
    }
    const nMore = found.length - MOST_RESULTS;
    const remark = nMore > 0 ? `And ${nMore.toLocaleString("en")} more` : !found.length && input.value.trim() && "Nothing has that name";
    if (remark) L.DomUtil.create("p", "", results).textContent = remark;
  };
  input.addEventListener("input", list);
  page.map.on("click", () => results.replaceChildren());
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target === input && !event.isComposing) {
      list();
      results.querySelector("button")?.click();
    }
    if (event.key === "Escape") results.replaceChildren();
    const [stops, step] = [[input, ...results.querySelectorAll("button")], { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (!step) return;
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  });
}
