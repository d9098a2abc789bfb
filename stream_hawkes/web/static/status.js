// The stream's state: a word in the masthead, and a plain notice whenever it is not simply live.

import { h, show } from "./dom.js";
import * as format from "./format.js";

const pulse = document.getElementById("pulse");
const notice = document.getElementById("notice");
let heardAt;

const STATES = {
  live: () => ["good", "Live"],
  starting: () => [
    "busy",
    "Starting",
    "The engine is starting. The first run on a machine compiles its numerical code, which can take a minute. This page fills by itself.",
  ],
  waiting: () => [
    "busy",
    "Waiting for input",
    "No events have arrived yet. This page fills by itself when they do.",
  ],
  behind: (status) => [
    "warning",
    "Catching up",
    `The workers are ${format.duration(status.lag_s)} behind, with ${format.plural(status.lag_messages, "message")} to read. Figures are that much out of date.`,
  ],
  silent: (status) => [
    "warning",
    "Input silent",
    `No events have arrived for ${format.duration(status.silent_s)}. The source may be down, so counts may be too low.`,
  ],
  unattended: (status) => [
    "critical",
    "Worker missing",
    `No worker is reporting on ${status.partitions.filter((each) => !each.attended).length} of ${format.plural(status.partitions.length, "partition")}. Their posts are not being updated.`,
  ],
  ended: () => [
    "ended",
    "Input ended",
    "The input has ended. This is how things stood at its last event.",
  ],
};

export function showStatus(status) {
  heardAt = Date.now();
  const [tone, word, explanation] = STATES[status.state](status);
  document.body.classList.remove("stale");
  show(
    pulse,
    status.simulated &&
      h("span.badge.simulated", { title: "No real posts or people" }, "Simulated data"),
    h(`a.state.${tone}`, { href: "#/stream" }, word),
  );
  show(notice, explanation && h(`p.banner.${tone}`, explanation));
}

export function showTrouble(reason = "The server cannot be reached.") {
  const since = heardAt ? ` What you see is from ${format.moment(heardAt / 1000)}.` : "";
  document.body.classList.add("stale");
  show(
    pulse,
    pulse.querySelector(".simulated")?.cloneNode(true),
    h("span.state.critical", "Disconnected"),
  );
  show(notice, h("p.banner.critical", `${reason}${since} Trying again every few seconds.`));
}
