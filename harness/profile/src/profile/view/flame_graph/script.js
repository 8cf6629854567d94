// @ts-check
// Changes three things that inferno's script does: labels, the search, and where the picture opens.
/* global shortNames, hotWidth, g_to_text */
"use strict";

/** @type {{ search: (term: string) => void, update_text_for_elements: (frames: Iterable<Element>) => void }} */
const inferno = /** @type {never} */ (window);
const { search: searchByPattern, update_text_for_elements: cutLabels } = inferno;

/** @param {Element} frame */
const nameOf = (frame) => g_to_text(frame).replace(/ \([^(]*\)$/, "");
const allFrames = () => Array.from(document.querySelectorAll("#frames > g"));

// A label that does not fit drops its path, its class and its parameters first.
inferno.update_text_for_elements = (frames) => {
  cutLabels(frames);
  for (const frame of frames) {
    const label = frame.querySelector("text");
    const shown = label?.textContent ?? "";
    const short = shown.endsWith("..") ? shortNames.get(nameOf(frame)) : undefined;
    if (label && short) {
      label.textContent = short.length <= shown.length ? short : `${short.slice(0, shown.length - 2)}..`;
    }
  }
};

// Names are full of the characters that a pattern takes for its own.
inferno.search = (term) => {
  const text = term.trim().replaceAll(";", ":");
  const isName = allFrames().some((frame) => nameOf(frame).includes(text));
  searchByPattern(isName ? text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") : term);
};

// It opens with the deepest of the hot frames in sight.
window.addEventListener("load", () => {
  const boxes = Array.from(document.querySelectorAll("#frames rect"), (box) => ({
    box,
    width: Number(box.getAttribute("fg:w")),
    top: Number(box.getAttribute("y")),
  }));
  const hot = boxes.filter(({ width }) => width >= hotWidth);
  hot.reduce((a, b) => (b.top > a.top ? b : a)).box.scrollIntoView({ block: "nearest" });
});
