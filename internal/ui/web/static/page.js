// Conveniences only: every page works without this script.
"use strict";

// A key presses the link, or focuses the field, that declares it.
addEventListener("keydown", (event) => {
  if (event.target.matches("input, select") || event.metaKey || event.ctrlKey !== event.altKey) return; // AltGr is both
  const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  if (!control) return;
  event.preventDefault();
  control.matches("input") ? control.select() : control.click();
  control.focus();
});

// The clipboard exists only on HTTPS and loopback. Elsewhere these stay plain links.
for (const link of navigator.clipboard ? document.querySelectorAll("[data-copy]") : []) {
  link.textContent = "Copy link";
  link.addEventListener("click", async (event) => {
    event.preventDefault();
    await navigator.clipboard.writeText(link.href);
    link.textContent = "Copied";
  });
}

// Live regions are replaced by those of a fresh copy of the page.
const pause = document.querySelector("#pause");
if (pause) {
  const failure = document.querySelector("#failure");
  let paused = false;
  let updated = new Date();
  const refresh = async () => {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const region of document.querySelectorAll("[data-live]")) {
      const next = fresh.getElementById(region.id);
      if (!next) throw new Error("the answer was another page");
      if (region.isEqualNode(next) || getSelection().toString() && getSelection().containsNode(region, true)) continue;
      const focused = region.contains(document.activeElement) && document.activeElement.href;
      region.replaceWith(next);
      [...next.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
    }
  };
  const tick = async () => {
    if (!paused && !document.hidden) {
      try {
        await refresh();
        updated = new Date();
        failure.hidden = true;
      } catch (error) {
        failure.textContent = `This page has not been updated since ${updated.toLocaleTimeString()}: ${error.message}. Still trying.`;
        failure.hidden = false;
      }
    }
    setTimeout(tick, 3000);
  };
  setTimeout(tick, 3000);
  pause.hidden = false;
  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Paused: resume updates" : "Live: pause updates";
  });
}

// Dragging over the timeline zooms in, and a click beside its links picks that very moment.
const plot = document.querySelector("#plot");
if (plot) {
  const selection = plot.querySelector(".selection");
  const since = Date.parse(plot.dataset.since), until = Date.parse(plot.dataset.until);
  const share = (event) => {
    const box = plot.getBoundingClientRect();
    return Math.min(1, Math.max(0, (event.clientX - box.left) / box.width));
  };
  const timeAt = (part) => new Date(since + part * (until - since)).toISOString();
  const go = (changes) => {
    const url = new URL(location.href);
    for (const [name, value] of Object.entries(changes)) url.searchParams.set(name, value);
    location.assign(url);
  };
  let start = null;
  let dragged = false;
  plot.addEventListener("dragstart", (event) => event.preventDefault());
  plot.addEventListener("mousedown", (event) => {
    start = event.button === 0 ? share(event) : null;
    dragged = false;
  });
  addEventListener("mousemove", (event) => {
    if (start === null) return;
    const width = Math.abs(share(event) - start);
    dragged = width > 0.006;
    selection.setAttribute("x", `${100 * Math.min(start, share(event))}%`);
    selection.setAttribute("width", `${dragged ? 100 * width : 0}%`);
  });
  addEventListener("mouseup", (event) => {
    if (start !== null && dragged) go({ since: timeAt(Math.min(start, share(event))), until: timeAt(Math.max(start, share(event))) });
    selection.setAttribute("width", "0");
    start = null;
  });
  plot.addEventListener("click", (event) => {
    if (dragged) event.preventDefault();
    else if (!event.target.closest("a")) go({ at: timeAt(share(event)) });
    dragged = false;
  });
}
