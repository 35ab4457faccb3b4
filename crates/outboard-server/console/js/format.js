// Figures and words as people read them.

/** @import { Cost } from "./types.js" */

/** @param {number} number */
export function count(number) {
  return number.toLocaleString("en");
}

/** @param {number} number @param {string} noun */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

const DOLLARS = new Intl.NumberFormat("en", {
  minimumFractionDigits: 4,
  maximumFractionDigits: 4,
  roundingMode: "halfEven",
  useGrouping: false,
});

/** As the command line writes it. What is not free never reads as free. @param {number} usd */
export function dollars(usd) {
  // Amounts are decimals, and a float that is a hair off would round a half the other way.
  const digits = DOLLARS.format(/** @type {`${number}`} */ (usd.toFixed(10)));
  return usd > 0 && Number(digits) === 0 ? "<$0.0001" : `$${digits}`;
}

/** `≥` marks an amount that is incomplete. @param {Pick<Cost, "usd" | "status">} cost */
export function price({ usd, status }) {
  if (usd === undefined) return status === "partial" ? "unknown" : "";
  return (status === "partial" ? "≥" : "") + dollars(Number(usd));
}

/** @param {number[]} numbers */
export function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 999_950 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.round(milliseconds / 1000);
  if (milliseconds < 1000) return `${Math.max(0, Math.round(milliseconds))} ms`;
  if (seconds < 60) return `${(milliseconds / 1000).toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

/** The time of day if it was today, else the date. @param {string} timestamp */
export function when(timestamp) {
  const date = new Date(timestamp);
  return date.toDateString() === new Date().toDateString()
    ? date.toLocaleTimeString([], { hour: "numeric", minute: "2-digit" })
    : date.toLocaleDateString([], { month: "short", day: "numeric" });
}

/** @param {string} timestamp */
export function dateAndTime(timestamp) {
  return new Date(timestamp).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

/** `not_replayed` becomes `Not replayed`. @param {string} name */
export function words(name) {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

/** @param {string | undefined} url */
export function host(url) {
  return URL.parse(url ?? "")?.host.replace(/^www\./, "") ?? "";
}

/** Spells out invisible and direction-changing characters, but for tabs and new lines. @param {string} text */
export function visible(text) {
  const spell = (/** @type {string} */ unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/(?![\t\n])[\p{Cf}\p{Cc}]/gu, (hidden) => hidden.split("").map(spell).join(""));
}

/** Indented JSON, in which every character is visible. @param {unknown} value */
export function json(value) {
  return visible(JSON.stringify(value ?? null, null, 2));
}

/** @param {unknown} error */
export function explain(error) {
  const message = error instanceof Error ? error.message : String(error);
  return message.charAt(0).toUpperCase() + message.slice(1);
}
