// Routing and polling. A page is ({params, signal, refresh}) => {element, url(), update(data, status)}.

import { h, show } from "./dom.js";
import { accuracyPage } from "./pages/accuracy.js";
import { alertsPage } from "./pages/alerts.js";
import { postPage } from "./pages/post.js";
import { risingPage } from "./pages/rising.js";
import { seriesPage } from "./pages/series.js";
import { streamPage } from "./pages/stream.js";
import { empty } from "./parts.js";
import { showStatus, showTrouble } from "./status.js";

const POLL_MS = 2000;
const TIMEOUT_MS = 8000;
const PAGES = new Map([
  ["alerts", alertsPage],
  ["accuracy", accuracyPage],
  ["stream", streamPage],
  ["post", postPage],
  ["series", seriesPage],
]);

const main = document.getElementById("page");
const problem = h("section.card");
let page, leaving, polling, timer;

function navigate() {
  const [, name, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)/);
  leaving?.abort();
  leaving = new AbortController();
  page = (PAGES.get(name) ?? risingPage)({
    params: new URLSearchParams(search),
    signal: leaving.signal,
    refresh,
  });
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.dataset.page === (name || "rising") ? "page" : null;
  }
  main.replaceChildren();
  scrollTo(0, 0);
  poll();
}

/** Keep a page's filters in its address, so that it can be shared or come back to. */
function refresh(search) {
  history.replaceState(
    null,
    "",
    `${location.hash.split("?")[0] || "#/"}${search.size ? "?" : ""}${search}`,
  );
  poll();
}

async function poll() {
  clearTimeout(timer);
  polling?.abort();
  const mine = (polling = new AbortController());
  const signal = AbortSignal.any([mine.signal, AbortSignal.timeout(TIMEOUT_MS)]);
  const answers = await Promise.all([
    get("api/status", signal),
    page.url && get(page.url(), signal),
  ]).catch(() => null);
  if (mine.signal.aborted) return;
  timer = setTimeout(() => document.hidden || poll(), POLL_MS);
  const [status, data] = answers ?? [];
  if (!status || status.error) return showTrouble(status?.error);
  showStatus(status);
  const element = data?.error ? problem : page.element;
  if (!element.isConnected) main.replaceChildren(element);
  if (data?.error)
    show(
      problem,
      empty("Nothing to show", data.error),
      h("a.back", { href: "#/" }, "← Rising now"),
    );
  else page.update(data, status);
  document.title = `${element.querySelector("h1")?.textContent.slice(0, 60) ?? "Nothing to show"} · stream-hawkes`;
}

async function get(url, signal) {
  const response = await fetch(url, { signal });
  if (response.status === 401) location.reload();
  return response.json();
}

addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => document.hidden || poll());
navigate();
