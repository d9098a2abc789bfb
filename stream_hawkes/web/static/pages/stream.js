import { h, show } from "../dom.js";
import * as format from "../format.js";
import * as parts from "../parts.js";

export function streamPage() {
  const body = h("div.stack");
  const known = (value, write) => (value === null ? "–" : write(value));

  function update(_, status) {
    const row = (each) => [
      each.partition,
      each.attended ? each.worker : h("span.badge.critical", "No worker"),
      known(each.clock, format.moment),
      format.count(each.live_posts),
      format.count(each.events),
      format.count(each.lag_messages),
      format.duration(each.lag_s),
    ];
    show(
      body,
      h(
        "div.tiles",
        parts.tile(
          "Lag",
          format.duration(status.lag_s),
          `${format.plural(status.lag_messages, "message")} to read`,
        ),
        parts.tile(
          "Last input",
          known(status.silent_s, (seconds) => `${format.duration(seconds)} ago`),
          "on any partition",
        ),
        parts.tile("Live posts", format.count(status.live_posts), "followed for 48 h each"),
        parts.tile("Events", format.count(status.events), "since the stream began"),
      ),
      h(
        "section.card",
        parts.cardHead("Partitions", "As last committed"),
        parts.table(
          ["Partition", "Worker", "Event time", "Live posts", "Events", "Unread", "Lag"],
          status.partitions.map(row),
        ),
      ),
    );
  }

  const heading = h(
    "div",
    h("h1", "Stream"),
    h("p.hint", "Is input arriving, and do the workers keep up?"),
  );
  return { element: h("div.stack", h("div.page-head", heading), body), update };
}
