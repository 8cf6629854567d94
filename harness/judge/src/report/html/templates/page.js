// @ts-check
// Gives each entry of the matrix a link, and the matrix a filter and arrow keys.
"use strict";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {string} scope A selector.
 * @param {Tag} tag
 * @returns {HTMLElementTagNameMap[Tag][]}
 */
const all = (scope, tag) => /** @type {never} */ (Array.from(document.querySelectorAll(`${scope} ${tag}`)));

const rows = all(".matrix tbody", "tr");
const [corner, ...headings] = all(".consumers", "th");
const [consumer, level, verdict] = all("#filter", "select");
const panels = all("main", "dialog");

// The entries and the panels are in the same order.
const entries = all(".matrix", "button").map((button, index) => {
  const cell = /** @type {HTMLTableCellElement} */ (button.parentElement);
  const row = rows.findIndex((row) => row === cell.parentElement);
  return { button, panel: panels[index], row, column: cell.cellIndex - 1 };
});
/** @typedef {(typeof entries)[number]} Entry */

/**
 * Tab stops at one entry only, so that it can leave the matrix.
 * @param {Entry | undefined} entry
 */
function setTabStop(entry) {
  for (const other of entries) other.button.tabIndex = other === entry ? 0 : -1;
}

/**
 * Scrolls an entry clear of the sticky headings, whose size depends on their text.
 * @param {Entry} entry
 */
function reveal({ button, row }) {
  button.style.scrollMargin = `${corner.offsetHeight + 4}px 4px 4px ${rows[row].cells[0].offsetWidth + 4}px`;
  button.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/** @param {Entry} entry */
function focusOn(entry) {
  entry.button.focus({ preventScroll: true });
  reveal(entry);
}

/**
 * @param {Entry} from
 * @param {string} key
 */
function neighbour(from, key) {
  const shown = entries.filter(({ button }) => !button.hidden);
  const across = shown.filter(({ row }) => row === from.row);
  const down = shown.filter(({ column }) => column === from.column);
  /** @type {Record<string, Entry | undefined>} */
  const targets = {
    ArrowLeft: across[across.indexOf(from) - 1] ?? from,
    ArrowRight: across[across.indexOf(from) + 1] ?? from,
    ArrowUp: down[down.indexOf(from) - 1] ?? shown.filter(({ row }) => row < from.row).at(-1) ?? from,
    ArrowDown: down[down.indexOf(from) + 1] ?? shown.find(({ row }) => row > from.row) ?? from,
    Home: across[0],
    End: across.at(-1),
  };
  return targets[key];
}

/** @param {Entry} entry */
const isLinked = ({ panel }) => panel.dataset.link === window.location.hash;

/** @type {Entry | undefined} The entry whose link was followed last. */
let followed;

// The address says which panel is open, so reload and Back need nothing more.
function followLink() {
  for (const entry of entries) if (entry.panel.open && !isLinked(entry)) entry.panel.close();
  const entry = entries.find(isLinked);
  followed = entry;
  if (!entry || entry.panel.open) return;
  // A dialog gives the focus back to where it was.
  focusOn(entry);
  if (level.value !== "all" && !entry.button.hidden) {
    for (const cell of entry.panel.querySelectorAll("details")) cell.open = cell.dataset.level === level.value;
  }
  entry.panel.showModal();
}

function filter() {
  for (const { button, column } of entries) {
    const face = button.dataset[level.value];
    const [style, verdicts, ...label] = (face ?? "||").split("|");
    const isConsumer = consumer.value === "all" || consumer.selectedIndex === column + 1;
    const isVerdict = verdict.value === "all" || verdicts.split(" ").includes(verdict.value);
    button.hidden = !(face && isConsumer && isVerdict);
    button.className = `chip ${style}`;
    button.textContent = label.join("|");
  }
  const shown = entries.filter(({ button }) => !button.hidden);
  rows.forEach((row, at) => (row.hidden = !shown.some((entry) => entry.row === at)));
  headings.forEach((heading, at) => {
    heading.hidden = !shown.some((entry) => entry.column === at);
    for (const row of rows) row.cells[at + 1].hidden = heading.hidden;
  });
  for (const { kind, columns } of kinds) {
    const count = columns.filter((heading) => !heading.hidden).length;
    kind.hidden = count === 0;
    kind.colSpan = Math.max(count, 1);
  }
  all("#filter", "output")[0].value = `Entries shown: ${shown.length} of ${entries.length}`;
  if (!shown.some(({ button }) => button.getAttribute("tabindex") === "0")) setTabStop(shown[0]);
}

const unclaimed = [...headings];
const kinds = all(".kinds", "th").map((kind) => ({ kind, columns: unclaimed.splice(0, kind.colSpan) }));

for (const entry of entries) {
  const { button, panel } = entry;
  button.addEventListener("click", (event) => {
    event.preventDefault();
    if (!isLinked(entry)) window.history.pushState(null, "", panel.dataset.link);
    followLink();
  });
  button.addEventListener("focus", () => {
    setTabStop(entry);
    // Scrolling during a click would take the button from under the pointer.
    if (button.matches(":focus-visible")) reveal(entry);
  });
  button.addEventListener("keydown", (event) => {
    // Alt and Left is Back.
    const target = event.altKey || event.ctrlKey || event.metaKey ? undefined : neighbour(entry, event.key);
    if (!target) return;
    event.preventDefault();
    focusOn(target);
  });
  panel.addEventListener("close", () => {
    // This event comes late: after Back has closed the panel, Forward may have linked it again.
    if (panel.open || followed !== entry || !isLinked(entry)) return;
    window.history.pushState(null, "", window.location.href.split("#")[0]);
  });
}

if (entries.length > 0) {
  for (const select of [consumer, level, verdict]) select.addEventListener("change", filter);
  document.getElementById("filter")?.removeAttribute("hidden");
  window.addEventListener("hashchange", followLink);
  // By then the browser has put back the filter's earlier choices.
  window.addEventListener("pageshow", filter);
  filter();
  followLink();
}
