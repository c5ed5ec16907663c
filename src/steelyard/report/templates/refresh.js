// Keeps an unfinished page up to date, unless the reader is in the middle of something.
const INTERVAL_MS = 1000;

function isInUse(main) {
  const typed = [...main.querySelectorAll("input")].some((it) => it.value !== it.defaultValue);
  const chosen = [...main.querySelectorAll("select")].some(
    (it) => it.selectedIndex > 0 && !it.selectedOptions[0].defaultSelected,
  );
  const editing = document.activeElement?.closest("main form");
  return typed || chosen || editing || !getSelection().isCollapsed;
}

function replace(main, fresh) {
  const stops = (root) => [...root.querySelectorAll("a, summary, [tabindex]")];
  const focused = stops(main).indexOf(document.activeElement);
  const opened = [...main.querySelectorAll("details")].map((it) => it.open);
  fresh.querySelectorAll("details").forEach((it, n) => (it.open = opened[n]));
  main.replaceWith(fresh);
  stops(fresh)[focused]?.focus({ preventScroll: true });
}

async function refresh() {
  const main = document.querySelector("main[data-live]");
  if (!main) return;
  try {
    if (!document.hidden && !isInUse(main)) {
      const text = await (await fetch(location.href)).text();
      const fresh = new DOMParser().parseFromString(text, "text/html").querySelector("main");
      if (fresh && !isInUse(main)) replace(main, fresh);
    }
  } catch {
    // The viewer may come back.
  }
  setTimeout(refresh, INTERVAL_MS);
}

setTimeout(refresh, INTERVAL_MS);
