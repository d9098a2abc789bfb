// Numbers, durations and times as people read them. Times are in the viewer's zone.

const number = (options) => new Intl.NumberFormat("en", options).format;
const whole = number({ maximumFractionDigits: 0 });
const twoDigits = number({ maximumSignificantDigits: 2 });
const abbreviated = number({ notation: "compact", maximumSignificantDigits: 3 });

export const count = (value) => (Math.abs(value) < 1e6 ? whole(value) : abbreviated(value));
export const short = (value) => abbreviated(value);
export const rate = (value) => (value < 0.01 ? "0" : value < 10 ? twoDigits(value) : count(value));
export const signed = (value) => (value <= -0.5 ? "−" : "+") + count(Math.abs(value));
export const percent = (share) => `${count(100 * share)}%`;
export const finePercent = (share) => (share < 1 ? `${(100 * share).toFixed(1)}%` : percent(share));
export const plural = (value, noun) =>
  `${count(value)} ${noun}${Math.round(value) === 1 ? "" : "s"}`;

export function duration(seconds) {
  seconds = Math.max(seconds, 0);
  if (seconds < 59.5) return `${whole(seconds)}\u00a0s`;
  if (seconds < 3570) return `${whole(seconds / 60)}\u00a0min`;
  if (seconds < 36_000) return `${twoDigits(seconds / 3600)}\u00a0h`;
  if (seconds <= 172_800) return `${whole(seconds / 3600)}\u00a0h`;
  return `${whole(seconds / 86_400)}\u00a0days`;
}

export const age = (hours) => duration(hours * 3600);
export const period = (seconds) =>
  ({ 60: "minute", 3600: "hour", 86400: "day" })[seconds] ?? duration(seconds);

/** A day-wide bin is a UTC date, which the viewer's zone must not move. */
export function moment(time, binSeconds = 0) {
  const date = new Date(time * 1000);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const rest = binSeconds >= 86_400 ? { timeZone: "UTC" } : { hour: "2-digit", minute: "2-digit" };
  return date.toLocaleString("en-GB", { day: "numeric", month: "short", year, ...rest });
}

/** A stream of volumes alone has no clock. */
export function ago(time, clock) {
  if (!clock || time > clock + 3600) return moment(time);
  return clock - time < 45 ? "just now" : `${duration(clock - time)} ago`;
}

export function at(time, clock) {
  if (!clock || Math.abs(clock - time) > 12 * 3600) return `On ${moment(time)}`;
  return `At ${new Date(time * 1000).toLocaleTimeString("en-GB", { timeStyle: "short" })}`;
}
