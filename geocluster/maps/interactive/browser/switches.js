// The legend's checkboxes and buttons, which hide clusters and layers.
"use strict";

const switches = [...document.querySelectorAll("aside input")];
const isOfCluster = (box) => Number.isInteger(Number(box.value));

function followSwitches(page) {
  const off = switches.filter((box) => !box.checked);
  page.hiddenClusters = new Set(off.filter(isOfCluster).map((box) => Number(box.value)));
  page.hiddenEntries = new Set(off.filter((box) => !isOfCluster(box)).map((box) => box.value));
  page.map.fire("switch");
}

function addSwitches(page) {
  for (const box of switches) box.addEventListener("change", () => followSwitches(page));
  for (const button of document.querySelectorAll("aside button")) {
    button.addEventListener("click", () => {
      // The button with no value shows all.
      for (const box of switches.filter(isOfCluster)) box.checked = !button.value || box.value === button.value;
      followSwitches(page);
    });
  }
}
