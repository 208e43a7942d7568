// What all views share: the theme, packed data, the tooltip, and the links to evidence.
"use strict";

const root = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

// Views listen for "theme", and for "evidence" with a region (or null) and ranks.
function announce(name, detail) {
  document.dispatchEvent(new CustomEvent(name, { detail }));
}

function setTheme(isDark) {
  root.dataset.theme = isDark ? "dark" : "light";
  announce("theme");
}

function themeColor(name) {
  return getComputedStyle(root).getPropertyValue(name).trim();
}

// The text in a script element that holds it as gzip in base64.
function unpack(element) {
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

// Marks an element as busy until `build` is done, and shows why if it fails.
async function load(element, build) {
  element.setAttribute("aria-busy", "true");
  try {
    await build();
  } catch (error) {
    element.textContent = `This view could not be drawn: ${error.message}`;
    console.error(error);
  }
  element.removeAttribute("aria-busy");
}

function showTooltip(text, event) {
  const tooltip = document.getElementById("tooltip");
  tooltip.hidden = !text;
  if (!text) return;
  tooltip.textContent = text;
  const left = Math.min(event.clientX + 14, root.clientWidth - tooltip.offsetWidth - 8);
  const fitsBelow = event.clientY + 18 + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${left}px`;
  tooltip.style.top = `${event.clientY + (fitsBelow ? 18 : -10 - tooltip.offsetHeight)}px`;
}

setTheme(prefersDark.matches);
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));

document.addEventListener("click", ({ target }) => {
  if (target.id === "theme") setTheme(root.dataset.theme === "light");
  if (target.hash?.startsWith("#line-")) document.querySelector(target.hash).closest("details").open = true;
  const source = target.closest("a")?.closest(".evidence, .region");
  if (!source) return;
  const { region, ranks } = source.dataset;
  announce("evidence", {
    region: region === undefined ? null : Number(region),
    ranks: ranks ? ranks.split(",").map(Number) : [],
  });
});
