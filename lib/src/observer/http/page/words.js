// Numbers, times and names as people read them.

/**
 * Spells out what would be invisible, or would reorder the text around it.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code > 0xff ? `\\u${code.toString(16)}` : `\\x${code.toString(16).padStart(2, "0")}`;
  });
}

const whole = new Intl.NumberFormat("en");
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
export const number = (value) => whole.format(value);

/** @param {number} value */
export const rate = (value) => brief.format(Math.round(value * 10) / 10);

/** @param {number} value @param {string} noun */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} share */
export const percent = (share) => `${(share * 100).toFixed(share < 0.0995 ? 1 : 0)}%`;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 0.01) return `${(Math.max(seconds, 0) * 1000).toFixed(1)} ms`;
  if (seconds < 1) return `${(seconds * 1000).toFixed(0)} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 7200) return `${(seconds / 60).toFixed(0)} min`;
  return seconds < 172800 ? `${(seconds / 3600).toFixed(1)} h` : `${(seconds / 86400).toFixed(0)} days`;
}

/**
 * In UTC, like the log and the incidents' files.
 * @param {string} time
 */
export const moment = (time) => `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;

/** @param {string} time @param {string} now */
export const ago = (time, now) => `${duration(Math.max((Date.parse(now) - Date.parse(time)) / 1000, 1))} ago`;

/** "16:02:11", in UTC. @param {number} milliseconds */
export const clockTime = (milliseconds) => new Date(milliseconds).toISOString().slice(11, 19);

/** @param {string} time */
export const timeOfDay = (time) => time.slice(11, 19);

/**
 * "stuck_task" and "TIMED_WAITING" as words.
 * @param {string} name
 */
export const spaced = (name) =>
  name.charAt(0).toUpperCase() + name.slice(1).toLowerCase().replaceAll("_", " ");

/** @param {string} label */
export const taskLabel = (label) => label || "unlabelled task";
